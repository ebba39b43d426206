#include "replay/call_writer.hpp"

#include <algorithm>
#include <array>
#include <cwchar>

#include "replay/x86/registers.hpp"

namespace weft::replay {
namespace {

size_t count_repeats(std::span<const RunId> runs, RunId run) {
  constexpr size_t stride = 16;
  size_t count = 0;
  for (; count + stride <= runs.size(); count += stride) {
    RunId difference = 0;
    for (const RunId other : runs.subspan(count).first<stride>()) difference |= other ^ run;
    if (difference != 0) break;
  }
  while (count < runs.size() && runs[count] == run) ++count;
  return count;
}

/// gcc 12 does not vectorise a fill at -O2.
uint32_t* repeat(uint32_t* word, size_t count, RunId run) {
  static_assert(sizeof(wchar_t) == sizeof run);
  std::wmemset(reinterpret_cast<wchar_t*>(word), static_cast<wchar_t>(run), count);
  return word + count;
}

}  // namespace

CallWriter::CallWriter(LogWriter& log, const TracedCall& call, uint64_t instruction_limit,
                       std::optional<uint64_t> kept_instructions)
    : log_(log), call_(call), limit_(instruction_limit), time_ns_(call.begin_ns) {
  if (kept_instructions) history_.emplace(*kept_instructions);
  const int flags = (call.is_whole_thread ? whole_thread_flag : 0) | (call.has_memory ? memory_flag : 0) |
                    (call.has_times ? times_flag : 0);
  log_.write_frame({.kind = FrameKind::begin, .call = call.number, .time_ns = time_ns_},
                   Encoder()
                       .number(call.pid)
                       .number(call.tid)
                       .text(call.function)
                       .number(static_cast<uint8_t>(flags))
                       .bytes);
  begin_frame();
}

void CallWriter::begin_frame() {
  const FrameHeader header = {.kind = FrameKind::path,
                              .call = call_.number,
                              .time_ns = time_ns_,
                              .depth = stack_.depth(),
                              .detail = frame_.header().detail};
  frame_.begin(header, stack_.callers(), call_.has_times ? std::optional(net_ns_) : std::nullopt);
  instructions_before_frame_ = instructions_;
}

size_t CallWriter::add_bare_runs(std::span<const RunId> runs) {
  const RunId* next = runs.data();
  const RunId* const end = next + runs.size();
  while (next != end && !is_full()) {
    if (frame_.words_left() == 0) flush();
    const size_t count = std::min<size_t>(end - next, frame_.words_left());

    // The common case, with everything in registers.
    const std::span<const RunEffect> effects = log_.effects();
    const RunId* const stop = next + count;
    uint32_t* const first_word = frame_.words().make_room(count);
    uint32_t* word = first_word;
    uint64_t instructions_left = limit_ - instructions_;
    RunId run = empty_run;
    for (; next != stop; ++next) {
      run = *static_cast<const volatile RunId*>(next);
      if (run - 1 >= effects.size() - 1) break;
      const RunEffect& effect = effects[run];
      if (effect.instructions > instructions_left || !stack_.try_arrive(effect.address)) break;
      instructions_left -= effect.instructions;
      stack_.follow(effect, log_.calls_of(effect));
      *word++ = run;
      if (next + 1 == stop || next[1] != run || !effect.keeps_stack()) continue;
      // This run repeats, as in a tight loop. Its further iterations only need counting.
      const size_t most = std::min<uint64_t>(stop - next - 1, instructions_left / effect.instructions);
      const size_t rounds = count_repeats({next + 1, most}, run);
      word = repeat(word, rounds, run);
      instructions_left -= rounds * effect.instructions;
      next += rounds;
    }
    frame_.words().grow(word - first_word);
    instructions_ = limit_ - instructions_left;
    if (next == stop || is_full()) continue;

    if (run - 1 >= effects.size() - 1) return next - runs.data();
    arrive(run);
    if (effects[run].instructions > instructions_left)
      add_run(log_.truncate(run, static_cast<uint32_t>(instructions_left)));
  }
  has_dropped_ = has_dropped_ || next != end;
  return runs.size();
}

size_t CallWriter::add_runs_with_words(std::span<const uint32_t> records) {
  const uint32_t* next = records.data();
  const uint32_t* const end = next + records.size();
  while (next != end && !is_full()) {
    RunId run = *static_cast<const volatile RunId*>(next);
    if (run - 1 >= log_.effects().size() - 1 || 2 * log_.words_of(run).words >= end - next)
      return next - records.data();
    const uint32_t* const words = next + 1;
    next = words + 2 * log_.words_of(run).words;
    if (frame_.is_full()) [[unlikely]]
      flush();
    if (log_.effects()[run].instructions > limit_ - instructions_) [[unlikely]] {
      run = log_.truncate(run, static_cast<uint32_t>(limit_ - instructions_));
      has_dropped_ = true;
    }
    const RunEffect& effect = log_.effects()[run];
    if (!stack_.try_arrive(effect.address)) [[unlikely]]
      arrive(run);
    stack_.follow(effect, log_.calls_of(effect));
    instructions_ += effect.instructions;
    frame_.add_run(run, words, call_.has_memory ? log_.words_of(run).words : 0);
    if (call_.has_times) add_readings(log_.words_of(run), words);
  }
  has_dropped_ = has_dropped_ || next != end;
  return records.size();
}

void CallWriter::add_readings(const RunWords& run, const uint32_t* words) {
  for (const uint16_t word : log_.readings_of(run)) {
    if (word != 0) reach(wide_operand(words + 2 * (word - 1)));
    frame_.add_reading(net_ns_);
  }
}

void CallWriter::begin_stretch(const Stretch& stretch) {
  stretch_ = stretch;
  stretch_begin_ns_ = net_ns_;
}

void CallWriter::add_accesses(std::span<const MemoryAccess> accesses, size_t instructions) {
  if (!has_dropped_)
    frame_.add_accesses(accesses, instructions_ != instructions_before_frame_ ? instructions : 0);
}

void CallWriter::add_fault(const Fault& fault, const Block& place) {
  if (has_dropped_) return;
  if (fault.is_fatal) call_.signal = fault.signal;
  add_correction(stack_.arrive(place.address, log_.code().function_of(place).whole));
  std::vector<uint32_t> operands = {static_cast<uint32_t>(fault.signal), static_cast<uint32_t>(fault.code),
                                    fault.is_fatal ? 1U : 0U, log_.add(place)};
  append_wide(operands, fault.address);
  for (const uint64_t value : fault.registers) append_wide(operands, value);
  frame_.add_marker(Marker::fault, operands);
}

void CallWriter::arrive(RunId run) {
  const Block& block = log_.code().blocks[log_.code().blocks_of(run).front()];
  add_correction(stack_.arrive(block.address, log_.code().function_of(block).whole));
}

void CallWriter::add_correction(const CallStack::Correction& correction) {
  if (!correction.empty() && !is_full()) frame_.add_marker(Marker::stack, correction);
}

void CallWriter::add_time(uint64_t time_ns) {
  if (is_full()) return;
  time_ns_ = time_ns;
  frame_.add_time(time_ns, call_.has_times ? std::optional(net_ns_) : std::nullopt);
}

void CallWriter::add_place(Marker kind, uint32_t operand, const Block& place) {
  if (is_full()) return;
  add_correction(stack_.arrive(place.address, log_.code().function_of(place).whole));
  frame_.add_marker(kind, std::array{operand, log_.add(place)});
}

void CallWriter::enter_handler(int signal, const Block& place) {
  add_place(Marker::signal, signal, place);
  stack_.enter_handler(place.address, log_.code().function_of(place).whole);
}

void CallWriter::add_gap(GapReason reason, const Block& place) {
  add_place(Marker::gap, static_cast<uint32_t>(reason), place);
  if (reason == GapReason::parked) {
    stack_.skip_to_caller();
  } else if (reason != GapReason::rseq) {
    stack_.skip();
  }
}

void CallWriter::add_registers(Marker kind, std::span<const uint64_t> before,
                               std::span<const uint64_t> after) {
  std::vector<uint32_t> operands;
  for (uint32_t slot = 0; slot < after.size(); ++slot) {
    if (slot < before.size() && !x86::register_differs(slot, before, after)) continue;
    operands.push_back(slot);
    append_wide(operands, after[slot]);
  }
  if (!operands.empty()) frame_.add_marker(kind, operands);
}

void CallWriter::flush() {
  if (frame_.is_empty()) return;
  const PathFrame& frame = frame_.end(static_cast<uint32_t>(instructions_ - instructions_before_frame_));
  history_ ? history_->add(frame) : log_.write_path(frame);
  begin_frame();
}

void CallWriter::finish(TracedCall::End end, uint64_t time_ns) {
  flush();
  frame_ = {};
  call_.end = end;
  if (end != TracedCall::End::crashed) call_.signal = 0;
  call_.end_ns = static_cast<int64_t>(time_ns);
  if (!history_) write_end();
}

void CallWriter::write(uint64_t count) {
  if (!history_) return;
  call_.dropped_instructions = instructions_ - history_->write(log_, call_, count);
  history_.reset();
  write_end();
}

void CallWriter::write_end() {
  Encoder details;
  if (call_.signal != 0 || call_.dropped_instructions != 0 || call_.has_times)
    details.number<int32_t>(call_.signal)
        .number(call_.dropped_instructions)
        .number(call_.has_times ? net_ns_ : 0);
  log_.write_frame({.kind = FrameKind::end,
                    .call = call_.number,
                    .time_ns = static_cast<uint64_t>(call_.end_ns),
                    .detail = static_cast<uint32_t>(call_.end)},
                   details.bytes);
}

}  // namespace weft::replay
