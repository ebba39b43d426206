#include "itrace/x86/translator.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/clock.hpp"
#include "itrace/x86/kernel_writes.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace::x86 {
namespace {

/// Checking for code that other threads have patched may take one part in this many of the time.
constexpr uint64_t verification_share = 100;
/// More than any one fragment logs.
constexpr uint32_t log_margin_bytes = 2 * replay::max_run_words * sizeof(uint64_t);
/// A shorter log says that the thread's time goes to its stops.
constexpr size_t sampled_log_bytes = Arena::log_bytes / 8;
/// How many rounds, of some tens of nanoseconds, a thread waits for its request to be taken. A tracer that is
/// polling takes it within two microseconds, and one that is writing a path within a frame's compression.
constexpr uint64_t usual_patience = 200, busy_patience = 20'000;

bool is_canonical(uint64_t address) { return address + (uint64_t{1} << 47) < uint64_t{1} << 48; }

/// Returns how many words it took, which is 0 unless they start with a CopyRecord.
size_t add_copy(std::span<const uint32_t> records, replay::CallWriter& writer) {
  const std::optional<CopyRecord> copy = CopyRecord::at(records);
  if (!copy) return 0;
  const std::span value(reinterpret_cast<const uint8_t*>(records.data()) + sizeof *copy, copy->size);
  const MemoryAccess accesses[] = {
      {.kind = MemoryAccess::Kind::read, .address = copy->source, .size = copy->size, .value = value},
      {.kind = MemoryAccess::Kind::write, .address = copy->destination, .size = copy->size, .value = value}};
  if (copy->size != 0) writer.add_accesses(accesses, 1);
  return copy->words();
}

}  // namespace

Translator::ClockReading Translator::ClockReading::now() {
  constexpr uint64_t longest_ticks = 1000;
  for (int attempt = 0;; ++attempt) {
    const uint64_t before = __builtin_ia32_rdtsc();
    const uint64_t time_ns = monotonic_ns();
    const uint64_t ticks = __builtin_ia32_rdtsc() - before;
    if (ticks < longest_ticks || attempt == 2) return {before + ticks / 2, time_ns};
  }
}

uint64_t Translator::Path::time_ns_at(uint64_t counter) const {
  if (counter <= begin.counter) return begin.time_ns;
  if (counter >= end.counter) return end.time_ns;
  const double share =
      static_cast<double>(counter - begin.counter) / static_cast<double>(end.counter - begin.counter);
  return begin.time_ns + static_cast<uint64_t>(share * static_cast<double>(end.time_ns - begin.time_ns));
}

Translator::Translator(Thread& thread, AddressSpace& space, StopPoints& stop_points, replay::LogWriter& log,
                       Logging logging)
    : arena_(thread, space),
      cache_(arena_, space, stop_points, log, logging),
      space_(space),
      log_(log),
      logging_(logging) {
  set_patience(usual_patience);
  for (uint32_t number = 0; number < known_system_calls; ++number) {
    const bool needs_stop =
        !can_run_in_cache(number) || (logging.has_memory && KernelWrites::are_possible(number));
    *arena_.data(Arena::system_calls_offset + number) = needs_stop ? 0 : 1;
  }
}

void Translator::begin_call(uint64_t return_address) {
  next_verification_ns_ = 0;
  cache_.guard(return_address);
}

void Translator::watch_stack(Range range) {
  watched_stack_ = range;
  arena_.slots().minus_stack_begin = -range.begin;
  arena_.slots().minus_stack_end = -range.end;
}

void Translator::allow_system_calls(bool is_allowed) {
  arena_.slots().system_calls =
      arena_.address(is_allowed ? Arena::system_calls_offset : Arena::no_system_calls_offset);
}

bool Translator::invalidate(Range range) {
  if (!cache_.depends_on(range)) return false;
  invalidated_.push_back(range);
  return true;
}

void Translator::verify_if_due() {
  const uint64_t begin_ns = monotonic_ns();
  if (begin_ns < next_verification_ns_) return;
  cache_.verify();
  next_verification_ns_ = begin_ns + verification_share * (monotonic_ns() - begin_ns);
}

bool Translator::enter(Registers& registers, Transfer transfer) {
  verify_if_due();
  for (const uint64_t address : std::exchange(newly_hot_, {})) cache_.invalidate_fragment(address);
  if (transfer != Transfer::direct) cache_.add_to_lookup(registers.ip());
  // Translating can itself find that code has changed.
  std::optional<uint32_t> fragment;
  do {
    for (const Range range : std::exchange(invalidated_, {})) cache_.invalidate(range);
    fragment = cache_.translate(registers.ip(), false);
  } while (!invalidated_.empty());
  if (!fragment) return false;

  // The other log may still be unwritten.
  if (!path_.words.empty()) log_number_ ^= 1;
  Slots& slots = arena_.slots();
  slots.registers[log_register] = registers[log_register];
  slots.fs_base = registers.raw.fs_base;
  slots.gs_base = registers.raw.gs_base;
  slots.target = registers.ip();
  slots.entry = arena_.address(*fragment);
  slots.entry_counter = 0;
  slots.request = 0;
  slots.minus_log_limit = -arena_.address(Arena::log_end(log_number_) - log_margin_bytes);
  registers[log_register] = arena_.address(Arena::log_offset(log_number_));
  registers.set_ip(arena_.address(logging_.has_times ? CodeCache::timed_entry : *fragment));
  entered_ = ClockReading::now();
  is_entered_ = true;
  return true;
}

void Translator::set_patience(uint64_t rounds) {
  std::atomic_ref(arena_.slots().patience).store(rounds, std::memory_order_relaxed);
}

bool Translator::answer_request() {
  Slots& slots = arena_.slots();
  if (std::atomic_ref(slots.request).load(std::memory_order_relaxed) == 0) return false;
  const uint32_t site = std::atomic_ref(slots.request).exchange(0);
  const uint32_t answer = translate_for_request(site).value_or(cache_.refusal());
  std::atomic_ref(slots.answer).store(arena_.address(answer), std::memory_order_release);
  return true;
}

/// Returns nothing if the thread has to stop.
std::optional<uint32_t> Translator::translate_for_request(uint32_t site) {
  const NativeState* const state = cache_.code().state_of_request(site);
  if (state == nullptr || !invalidated_.empty() || cache_.is_full()) return std::nullopt;
  const bool is_direct = state->transfer == Transfer::direct;
  const uint64_t address = is_direct ? state->ip : arena_.slots().target;
  // Such a transfer may end the call.
  if (!is_direct && (watched_stack_.contains(arena_.slots().registers[rsp]) || !is_canonical(address)))
    return std::nullopt;
  const std::optional<uint32_t> fragment = cache_.translate(address, true);
  if (!fragment || !invalidated_.empty() || cache_.is_full()) return std::nullopt;
  if (!is_direct) cache_.add_to_lookup(address);
  return fragment;
}

NativeState Translator::state_at(uint64_t cache_ip) const {
  const NativeState& state = cache_.code().state_at(static_cast<uint32_t>(cache_ip - arena_.address(0)));
  const NativeState* const asker =
      state.is_asking ? cache_.code().state_of_request(arena_.slots().asking_site) : nullptr;
  if (asker == nullptr) return state;
  NativeState at_site = *asker;
  at_site.spilled |= state.spilled;
  return at_site;
}

Translator::CacheExit Translator::leave(Registers& registers, Stop& stop) {
  is_entered_ = false;
  const uint64_t cache_ip = registers.ip();
  const bool is_trap = stop.is_trap_instruction();
  if (!arena_.holds_code(cache_ip)) {
    path_ = {.is_valid = false};
    return {};
  }
  const NativeState state = state_at(cache_ip - (is_trap ? 1 : 0));
  const Slots& slots = arena_.slots();
  take_path(state, state.is_log_in_slot ? slots.log : registers[log_register],
            is_trap && !state.is_checking_code);
  for (unsigned index = 0; index < register_count; ++index) {
    const auto number = static_cast<Register>(index);
    if ((state.spilled & bit_of(number)) != 0) registers[number] = slots.registers[number];
  }
  registers.set_ip(state.transfer == Transfer::direct && !state.is_entering ? state.ip : slots.target);
  if (state.has_wrong_rcx) registers[rcx] = state.ip;
  complete_unlogged_run(state, registers);

  CacheExit cache_exit = {.transfer = state.transfer,
                          .is_own_signal = is_trap,
                          .is_log_full = is_trap && state.is_checking_log,
                          .needs_step = is_trap && state.is_checking_call};
  if (state.is_repeating && registers[rcx] != slots.repeat_count) {
    Registers& before = cache_exit.before_repeating.emplace(registers);
    before[rdi] = slots.repeat_destination;
    before[rsi] = slots.repeat_source;
    before[rcx] = slots.repeat_count;
    cache_exit.needs_step = true;
  }
  if (state.transfer != Transfer::direct && !is_canonical(registers.ip())) {
    // Natively it is the transfer that faults, and not its target.
    undo_transfer(registers);
    cache_exit.transfer = Transfer::direct;
    cache_exit.needs_step = true;
  }
  // For SIGSYS, si_call_addr is at the same place as si_addr.
  const auto fault_address = reinterpret_cast<uint64_t>(stop.signal.si_addr);
  const uint64_t log_end = arena_.address(Arena::log_end(log_number_));
  if (stop.is_fault() && state.is_checking_code) {
    cache_.invalidate_fragment(state.ip);
    cache_exit.is_own_signal = true;
    cache_exit.needs_step = !is_trap;
  } else if (stop.is_fault() && Range{log_end, log_end + page_bytes}.contains(fault_address)) {
    cache_exit.is_own_signal = cache_exit.is_log_full = true;
  } else if (stop.is_fault() && state.is_copying_memory) {
    // Leave it to the instruction to fault. It may not, if a mask keeps it from the page.
    cache_exit.is_own_signal = true;
    cache_exit.needs_step = state.unlogged == NativeState::Unlogged::nothing;
  } else if (stop.kind == Stop::Kind::signal && stop.signal.si_code > 0 && fault_address == cache_ip) {
    stop.signal.si_addr = reinterpret_cast<void*>(registers.ip());
  }
  return cache_exit;
}

void Translator::take_path(const NativeState& state, uint64_t log_position, bool is_timed_trap) {
  const uint32_t offset = Arena::log_offset(log_number_);
  const uint64_t size_bytes = log_position - arena_.address(offset);
  const ClockReading now = ClockReading::now();
  path_ = {.begin = entered_, .end = now, .is_valid = size_bytes <= Arena::log_bytes};
  if (!path_.is_valid) return;
  path_.words = {reinterpret_cast<const uint32_t*>(arena_.data(offset)), size_bytes / sizeof(uint32_t)};
  take_unlogged_run(log_.truncate(state.run, state.executed), path_.words.data() + path_.words.size());
  const Slots& slots = arena_.slots();
  if (state.is_counter_unlogged) path_.unlogged_counter = slots.counter;
  if (const uint64_t entry_counter = slots.entry_counter; entry_counter != 0) {
    const uint64_t begin = std::min(std::max(entry_counter, entered_.counter), now.counter);
    path_.stretch = {begin, is_timed_trap ? std::clamp(slots.counter, begin, now.counter) : now.counter,
                     static_cast<double>(now.time_ns - created_.time_ns) /
                         static_cast<double>(now.counter - created_.counter)};
  }
}

/// `record` is the place in the log that is kept for the run's number, and then has its words.
void Translator::take_unlogged_run(replay::RunId run, const uint32_t* record) {
  path_.unlogged_run.clear();
  if (run == replay::empty_run) return;
  path_.unlogged_run.assign(record, record + 1 + 2 * log_.words_of(run).words);
  path_.unlogged_run[0] = run;
}

/// If the thread has stopped between an instruction and the logging of its result, does that for it.
void Translator::complete_unlogged_run(const NativeState& state, const Registers& registers) {
  std::vector<uint32_t>& record = path_.unlogged_run;
  if (state.unlogged == NativeState::Unlogged::nothing || record.empty()) return;
  std::vector<uint64_t> words(1 + record.size() / 2);
  std::memcpy(&words[1], &record[1], (record.size() - 1) * sizeof(uint32_t));
  if (state.unlogged == NativeState::Unlogged::general_register) {
    words.back() = registers[state.unlogged_register];
  } else {
    const replay::AccessSite& site = log_.code().sites_of(&log_.code().blocks_of(record[0]).back()).back();
    const uint64_t address = site.address(words.data());
    const std::span value(reinterpret_cast<uint8_t*>(&words[site.value]), site.size);
    // A masked store can have its first or its last elements in a page that is not mapped.
    const size_t first_bytes = std::min<size_t>(site.size, page_bytes - address % page_bytes);
    space_.read(address, value.first(first_bytes));
    space_.read(address + first_bytes, value.subspan(first_bytes));
  }
  std::memcpy(&record[1], &words[1], (record.size() - 1) * sizeof(uint32_t));
}

/// Takes back the indirect transfer with which the path ends.
void Translator::undo_transfer(Registers& registers) {
  const std::vector<uint32_t> unlogged = path_.unlogged_run;
  const uint32_t* record = unlogged.data();
  if (unlogged.empty()) {
    record = nullptr;
    for (auto words = path_.words; !words.empty();) {
      const auto [run, size] = first_record(words, log_);
      if (size > words.size()) return;
      if (run != replay::empty_run) record = words.data();
      words = words.subspan(size);
    }
    if (record == nullptr) return;
    path_.words = path_.words.first(record - path_.words.data());
  }
  const replay::RunId run = *record;
  if (run - 1 >= log_.effects().size() - 1) return;
  const replay::Block& block = log_.code().blocks[log_.code().blocks_of(run).back()];
  const uint8_t length = block.lengths.back();
  const Instruction transfer = decode(std::span(block.bytes).last(length), block.end() - length, false);
  registers.set_ip(transfer.address);
  if (transfer.kind == Instruction::Kind::return_) registers[rsp] -= 8U + transfer.popped_bytes;
  if (transfer.kind == Instruction::Kind::indirect_call) registers[rsp] += 8;
  take_unlogged_run(log_.truncate(run, log_.effects()[run].instructions - 1U), record);
}

bool Translator::write_path(replay::CallWriter& writer) {
  const Path path = std::exchange(path_, {});
  const auto add_counter = [&](uint64_t counter) {
    writer.reach(counter);
    writer.add_time(path.time_ns_at(counter));
  };
  if (path.words.size_bytes() >= sampled_log_bytes) newly_hot_ = cache_.profile().sample(path.words, log_);
  writer.begin_stretch(path.stretch);
  // A thread that runs meanwhile would otherwise stop at its first request, and wait for all the rest.
  set_patience(busy_patience);
  auto words = path.words;
  while (!words.empty()) {
    // A copy's accesses must be in their run's frame, which adding more runs could end.
    size_t count = add_copy(words, writer);
    if (count == 0) count = writer.add_some_runs(words);
    if (count == 0) {
      if (words.size() < counter_record_words || words[0] != counter_word) break;
      add_counter(replay::wide_operand(&words[1]));
      count = counter_record_words;
    }
    words = words.subspan(count);
    if (is_entered_) answer_request();
  }
  set_patience(usual_patience);
  if (!words.empty()) return false;
  if (!path.unlogged_run.empty()) writer.add_some_runs(path.unlogged_run);
  if (path.unlogged_counter) add_counter(*path.unlogged_counter);
  writer.reach(path.stretch.end);
  return path.is_valid;
}

}  // namespace weft::itrace::x86
