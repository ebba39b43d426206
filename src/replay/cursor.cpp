#include "replay/cursor.hpp"

#include <algorithm>

namespace weft::replay {

Cursor::Cursor(Log& log, const TracedCall& call, uint64_t begin)
    : log_(&log),
      has_memory_(call.has_memory),
      has_times_(call.has_times),
      code_(log.code()),
      blocks_(code_.blocks.data()),
      run_count_(static_cast<uint32_t>(code_.run_count())),
      frames_(log.path_of(call)),
      index_(call.first_index),
      time_ns_(call.begin_ns),
      tid_(call.tid) {
  while (!frames_.empty() && index_ + frames_.front().header.instructions < begin) {
    index_ += frames_.front().header.instructions;
    frames_ = frames_.subspan(1);
  }
  next_frame_index_ = index_;
}

Cursor::Cursor(Log& log, const TracedCall& call, OneFrame frame) : Cursor(log, call) {
  for (const Log::Frame& earlier : frames_.first(frame.number)) index_ += earlier.header.instructions;
  next_frame_index_ = index_;
  frames_ = frames_.subspan(frame.number, 1);
}

Cursor::Cursor(const Code& code, const TracedCall& call, PathFrame frame)
    : has_memory_(call.has_memory),
      has_times_(call.has_times),
      code_(code),
      blocks_(code.blocks.data()),
      run_count_(static_cast<uint32_t>(code.run_count())),
      frame_(std::move(frame)),
      time_ns_(call.begin_ns),
      tid_(call.tid) {
  start_frame();
}

bool Cursor::next_other() {
  pending_instructions_ = 0;
  block_ = nullptr;
  while (next_word_ == last_word_) {
    if (frames_.empty()) return false;
    if (!read_frame()) return report_damage();
  }
  if (is_run(*next_word_)) return next_word();
  return take_marker() || report_damage();
}

bool Cursor::read_frame() {
  stored_frame_ = frames_.data();
  frames_ = frames_.subspan(1);
  frame_.header = stored_frame_->header;
  const bool is_intact = log_->read(*stored_frame_, frame_.words);
  if (has_times_) log_->read_side(*stored_frame_, FrameKind::times, frame_.times);
  start_frame();
  return is_intact;
}

void Cursor::start_frame() {
  const FrameHeader& header = frame_.header;
  index_ = std::exchange(next_frame_index_, next_frame_index_ + header.instructions);
  depth_ = next_depth_ = header.depth;
  time_ns_ = static_cast<int64_t>(header.time_ns);
  if (header.detail != 0) tid_ = header.detail;
  next_word_ = frame_.words.data();
  last_word_ = next_word_ + frame_.words.size();
  next_packed_word_ = nullptr;
  times_ = frame_.times.view();
  if (!times_.empty()) net_ns_ = take_leb128(times_);
}

bool Cursor::take_marker() {
  const uint32_t word = *next_word_++;
  const uint32_t count = word & max_marker_operands;
  if ((word & marker_bit) == 0 || count > last_word_ - next_word_) return false;
  marker_ = kind_of_marker(word);
  operands_ = {next_word_, count};
  next_word_ += count;
  switch (marker_) {
    case Marker::time:
      if (count != 2 && count != 4) return false;
      time_ns_ = static_cast<int64_t>(wide_operand(&operands_[0]));
      if (count == 4) net_ns_ = wide_operand(&operands_[2]);
      return true;
    case Marker::fault:
      if (count != fault_operands || operands_[3] >= code_.blocks.size()) return false;
      block_ = blocks_ + operands_[3];
      return true;
    case Marker::callers:
      for (size_t index = 2; index < count; index += 3) {
        if ((operands_[index] & ~marker_bit) >= code_.functions.size()) return false;
      }
      return count % 3 == 0 && count / 3 <= depth_;
    case Marker::signal:
    case Marker::gap:
      if (count != 2 || operands_[1] >= code_.blocks.size()) return false;
      block_ = blocks_ + operands_[1];
      if (marker_ == Marker::signal && depth_ < max_depth) ++next_depth_;
      return true;
    case Marker::stack: {
      const auto is_function = [&](uint32_t id) {
        return id < code_.functions.size() || id == next_function;
      };
      if (count == 0 || operands_[0] > depth_ || operands_[0] + count - 1 > max_depth ||
          !std::ranges::all_of(operands_.subspan(1), is_function)) {
        return false;
      }
      depth_ = next_depth_ = operands_[0] + count - 1;
      return true;
    }
    case Marker::unmapped:
      return count == 6;
    case Marker::effects:
    case Marker::registers:
    case Marker::accesses:
    case Marker::memory:
      return true;
  }
  return false;
}

bool Cursor::report_damage() {
  static constexpr uint32_t reason = static_cast<uint32_t>(GapReason::damaged);
  if (log_ != nullptr) log_->warn(stored_frame_->offset, "a path in the instruction log is damaged");
  next_word_ = last_word_;
  marker_ = Marker::gap;
  operands_ = {&reason, 1};
  return true;
}

std::span<const uint32_t> Cursor::find_following(Marker kind, const uint32_t* word) const {
  while (next_block_ == last_block_ && word != last_word_ && (*word & marker_bit) != 0) {
    const std::span operands(word + 1, std::min<size_t>(*word & max_marker_operands, last_word_ - word - 1));
    if (kind_of_marker(*word) == kind) return operands;
    word += 1 + operands.size();
  }
  return {};
}

std::span<const uint32_t> Cursor::effects() const { return find_following(Marker::effects, next_word_); }

std::optional<Fault> Cursor::fault() const {
  if (!is_block() && marker_ != Marker::fault) return std::nullopt;
  std::span<const uint32_t> operands = is_block() ? find_following(Marker::fault, next_word_) : operands_;
  // A handled fault can come first, if its handler could not be started.
  while (is_block() && operands.size() == fault_operands && operands[2] == 0)
    operands = find_following(Marker::fault, operands.data() + operands.size());
  if (operands.size() != fault_operands || operands[3] >= code_.blocks.size()) return std::nullopt;
  const Block& block = blocks_[operands[3]];
  Fault fault = {.signal = static_cast<int>(operands[0]),
                 .code = static_cast<int>(operands[1]),
                 .address = wide_operand(&operands[4]),
                 .ip = block.address,
                 .is_fatal = operands[2] != 0,
                 .bytes = block.bytes};
  for (size_t slot = 0; slot < fault.registers.size(); ++slot)
    fault.registers[slot] = wide_operand(&operands[6 + 2 * slot]);
  return fault;
}

}  // namespace weft::replay
