#include "itrace/x86/translator.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace::x86 {
namespace {

/// Checking for code that other threads have patched may take one part in this many of the time.
constexpr uint64_t verification_share = 100;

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

Translator::Translator(Thread& thread, AddressSpace& space, StopPoints& stop_points, replay::LogWriter& log)
    : arena_(thread, space), cache_(arena_, space, stop_points, log), log_(log) {
  for (uint32_t number = 0; number < known_system_calls; ++number) {
    *arena_.data(Arena::system_calls_offset + number) = can_run_in_cache(number) ? 1 : 0;
  }
}

void Translator::begin_call(uint64_t return_address) {
  next_verification_ns_ = 0;
  cache_.guard(return_address);
}

void Translator::watch_stack(Range range) {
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
  if (transfer != Transfer::direct) cache_.add_to_lookup(registers.ip());
  // Translating can itself find that code has changed.
  std::optional<uint32_t> fragment;
  do {
    for (const Range range : std::exchange(invalidated_, {})) cache_.invalidate(range);
    fragment = cache_.translate(registers.ip());
  } while (!invalidated_.empty());
  if (!fragment) return false;

  // The other log may still be unwritten.
  if (!path_.words.empty()) log_number_ ^= 1;
  arena_.slots().registers[log_register] = registers[log_register];
  registers[log_register] = arena_.address(Arena::log_offset(log_number_));
  registers.set_ip(arena_.address(*fragment));
  entered_ = ClockReading::now();
  return true;
}

Translator::CacheExit Translator::leave(Registers& registers, Stop& stop) {
  const uint64_t cache_ip = registers.ip();
  const bool is_trap = stop.is_trap_instruction();
  if (!arena_.holds_code(cache_ip)) {
    path_ = {.is_valid = false};
    return {};
  }
  const NativeState& state =
      cache_.state_at(static_cast<uint32_t>(cache_ip - (is_trap ? 1 : 0) - arena_.address(0)));
  const Slots& slots = arena_.slots();
  take_path(state, state.is_log_in_slot ? slots.log : registers[log_register]);
  for (unsigned index = 0; index < register_count; ++index) {
    const auto number = static_cast<Register>(index);
    if ((state.spilled & bit_of(number)) != 0) registers[number] = slots.registers[number];
  }
  registers.set_ip(state.transfer == Transfer::direct ? state.ip : slots.target);
  if (state.has_wrong_rcx) registers[rcx] = state.ip;

  CacheExit cache_exit = {.transfer = state.transfer, .is_own_signal = is_trap};
  // For SIGSYS, si_call_addr is at the same place as si_addr.
  const auto fault_address = reinterpret_cast<uint64_t>(stop.signal.si_addr);
  const uint64_t log_end = arena_.address(Arena::log_offset(log_number_) + Arena::log_bytes);
  if (stop.is_fault() && state.is_checking_code) {
    cache_.invalidate_fragment(state.ip);
    cache_exit.is_own_signal = true;
    cache_exit.needs_step = !is_trap;
  } else if (stop.is_fault() && Range{log_end, log_end + page_bytes}.contains(fault_address)) {
    cache_exit.is_own_signal = cache_exit.is_log_full = true;
  } else if (stop.kind == Stop::Kind::signal && stop.signal.si_code > 0 && fault_address == cache_ip) {
    stop.signal.si_addr = reinterpret_cast<void*>(registers.ip());
  }
  // rax is spilled only around the check of the system call table, so this call must be made under ptrace.
  if (is_trap && (state.spilled & bit_of(rax)) != 0) cache_exit.needs_step = true;
  return cache_exit;
}

void Translator::take_path(const NativeState& state, uint64_t log_position) {
  const uint32_t offset = Arena::log_offset(log_number_);
  const uint64_t size_bytes = log_position - arena_.address(offset);
  path_ = {.unlogged_run = log_.truncate(state.run, state.executed),
           .begin = entered_,
           .end = ClockReading::now(),
           .is_valid = size_bytes <= Arena::log_bytes};
  if (path_.is_valid)
    path_.words = {reinterpret_cast<const uint32_t*>(arena_.data(offset)), size_bytes / sizeof(uint32_t)};
  if (state.is_counter_unlogged) path_.unlogged_counter = arena_.slots().counter;
}

bool Translator::write_path(replay::CallWriter& writer) {
  const Path path = std::exchange(path_, {});
  for (auto words = path.words; !(words = words.subspan(writer.add_runs(words))).empty();
       words = words.subspan(3)) {
    if (words.size() < 3 || words[0] != counter_word) return false;
    writer.add_time(path.time_ns_at(words[1] | uint64_t{words[2]} << 32));
  }
  writer.add_run(path.unlogged_run);
  if (path.unlogged_counter) writer.add_time(path.time_ns_at(*path.unlogged_counter));
  return path.is_valid;
}

}  // namespace weft::itrace::x86
