#include "replay/cursor.hpp"

#include <algorithm>

namespace weft::replay {

Cursor::Cursor(Log& log, const TracedCall& call, uint64_t begin)
    : log_(log),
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
  const Log::Frame& frame = frames_.front();
  frames_ = frames_.subspan(1);
  frame_offset_ = frame.offset;
  index_ = std::exchange(next_frame_index_, next_frame_index_ + frame.header.instructions);
  depth_ = next_depth_ = frame.header.depth;
  time_ns_ = static_cast<int64_t>(frame.header.time_ns);
  if (frame.header.detail != 0) tid_ = frame.header.detail;
  size_t size_bytes = 0;
  if (!log_.read(frame, words_, size_bytes)) return false;
  next_word_ = words_.data();
  last_word_ = next_word_ + size_bytes / sizeof(uint32_t);
  return true;
}

bool Cursor::take_marker() {
  const uint32_t word = *next_word_++;
  const uint32_t count = word & max_marker_operands;
  if ((word & marker_bit) == 0 || count > last_word_ - next_word_) return false;
  marker_ = static_cast<Marker>((word & ~marker_bit) >> 24);
  operands_ = {next_word_, count};
  next_word_ += count;
  switch (marker_) {
    case Marker::time:
      if (count == 2) time_ns_ = static_cast<int64_t>(operands_[0] | uint64_t{operands_[1]} << 32);
      return count == 2;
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
    case Marker::effects:
    case Marker::registers:
      return true;
  }
  return false;
}

bool Cursor::report_damage() {
  static constexpr uint32_t reason = static_cast<uint32_t>(GapReason::damaged);
  log_.warn(frame_offset_, "a path in the instruction log is damaged");
  next_word_ = last_word_;
  marker_ = Marker::gap;
  operands_ = {&reason, 1};
  return true;
}

std::span<const uint32_t> Cursor::effects() const {
  constexpr uint32_t wanted = marker_bit | static_cast<uint32_t>(Marker::effects) << 24;
  if (next_block_ != last_block_ || next_word_ == last_word_ ||
      (*next_word_ & ~max_marker_operands) != wanted)
    return {};
  return {next_word_ + 1, std::min<size_t>(*next_word_ & max_marker_operands, last_word_ - next_word_ - 1)};
}

}  // namespace weft::replay
