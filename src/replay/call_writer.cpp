#include "replay/call_writer.hpp"

#include <algorithm>
#include <array>
#include <cwchar>

#include "replay/x86/registers.hpp"

namespace weft::replay {
namespace {

/// A seek replays at most one frame.
constexpr size_t frame_words = size_t{1} << 17;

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

CallWriter::CallWriter(LogWriter& log, const TracedCall& call, uint64_t instruction_limit)
    : log_(log),
      limit_(instruction_limit),
      time_ns_(call.begin_ns),
      frame_{.kind = FrameKind::path, .call = call.number, .time_ns = time_ns_} {
  log_.write_frame({.kind = FrameKind::begin, .call = call.number, .time_ns = time_ns_},
                   Encoder().number(call.pid).number(call.tid).text(call.function).bytes);
}

void CallWriter::make_room(size_t words) {
  if (word_count_ + words > words_.size()) words_.resize(std::max(word_count_ + words, 2 * words_.size()));
}

size_t CallWriter::add_runs(std::span<const RunId> runs) {
  const RunId* next = runs.data();
  const RunId* const end = next + runs.size();
  while (next != end && !is_full()) {
    if (word_count_ >= frame_words) flush();
    const size_t count = std::min<size_t>(end - next, frame_words - word_count_);
    make_room(count);

    // The common case, with everything in registers.
    const std::span<const RunEffect> effects = log_.effects();
    const RunId* const stop = next + count;
    uint32_t* word = words_.data() + word_count_;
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
    word_count_ = word - words_.data();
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

void CallWriter::arrive(RunId run) {
  const Block& block = log_.code().blocks[log_.code().blocks_of(run).front()];
  add_correction(stack_.arrive(block.address, log_.code().function_of(block).whole));
}

void CallWriter::add_marker(Marker kind, std::span<const uint32_t> operands) {
  make_room(1 + operands.size());
  words_[word_count_++] =
      marker_bit | static_cast<uint32_t>(kind) << 24 | static_cast<uint32_t>(operands.size());
  std::ranges::copy(operands, words_.data() + word_count_);
  word_count_ += operands.size();
}

void CallWriter::add_correction(const CallStack::Correction& correction) {
  if (!correction.empty() && !is_full()) add_marker(Marker::stack, correction);
}

void CallWriter::add_time(uint64_t time_ns) {
  if (is_full()) return;
  time_ns_ = time_ns;
  add_marker(Marker::time, std::array{static_cast<uint32_t>(time_ns), static_cast<uint32_t>(time_ns >> 32)});
}

void CallWriter::add_place(Marker kind, uint32_t operand, const Block& place) {
  if (is_full()) return;
  add_correction(stack_.arrive(place.address, log_.code().function_of(place).whole));
  add_marker(kind, std::array{operand, log_.add(place)});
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
    operands.insert(operands.end(),
                    {slot, static_cast<uint32_t>(after[slot]), static_cast<uint32_t>(after[slot] >> 32)});
  }
  if (!operands.empty()) add_marker(kind, operands);
}

void CallWriter::flush() {
  if (word_count_ == 0) return;
  frame_.instructions = static_cast<uint32_t>(instructions_ - instructions_before_frame_);
  log_.write_frame(frame_, {reinterpret_cast<const char*>(words_.data()), word_count_ * sizeof(uint32_t)});
  word_count_ = 0;
  instructions_before_frame_ = instructions_;
  frame_.depth = stack_.depth();
  frame_.time_ns = time_ns_;
}

void CallWriter::finish(TracedCall::End end, uint64_t time_ns) {
  flush();
  log_.write_frame(
      {.kind = FrameKind::end, .call = frame_.call, .time_ns = time_ns, .detail = static_cast<uint32_t>(end)},
      {});
}

}  // namespace weft::replay
