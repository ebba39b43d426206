#pragma once

#include "replay/log.hpp"

namespace weft::replay {

/// Walks one call's path, a block or a marker at a time. Everything that it hands out has been checked.
class Cursor {
 public:
  /// Starts at the frame that holds the instruction with index `begin`.
  Cursor(Log& log, const TracedCall& call, uint64_t begin = 0);

  /// False at the end of the call.
  bool next() {
    index_ += pending_instructions_;
    depth_ = next_depth_;
    if (next_block_ == last_block_ && !next_word()) return false;
    if (next_block_ != last_block_) take_block();
    return true;
  }

  /// A faster alternative to next(), which goes straight to the next marker. For each run on the way it calls
  /// `visit(run, depth)`, which must return the depth after that run. index() is not updated.
  template <class Visitor>
  bool next_marker(Visitor visit) {
    for (block_ = nullptr;;) {
      uint32_t depth = next_depth_;
      const uint32_t* word = next_word_;
      for (; word != last_word_ && is_run(*word); ++word) depth = visit(*word, depth);
      next_word_ = word;
      depth_ = next_depth_ = depth;
      if (word != last_word_) return take_marker() || report_damage();
      if (frames_.empty()) return false;
      if (!read_frame()) return report_damage();
    }
  }
  static uint32_t depth_after(Ending ending, uint32_t depth) {
    return depth + (ending == Ending::call && depth < max_depth ? 1 : 0) -
           (ending == Ending::return_ && depth != 0 ? 1 : 0);
  }

  bool is_block() const { return pending_instructions_ != 0; }
  /// The present block. At a signal or gap marker it is an empty block at that address, or null if the log is
  /// damaged there.
  const Block* block() const { return block_; }
  Marker marker() const { return marker_; }
  std::span<const uint32_t> operands() const { return operands_; }
  /// The operands of the `effects` marker that follows this block, if there is one.
  std::span<const uint32_t> effects() const;

  /// The index of the block's first instruction or, at a marker, of the next instruction.
  uint64_t index() const { return index_; }
  uint32_t depth() const { return depth_; }
  int64_t time_ns() const { return time_ns_; }
  int64_t tid() const { return tid_; }

 private:
  void take_block() {
    block_ = blocks_ + *next_block_++;
    pending_instructions_ = block_->lengths.size();
    next_depth_ = depth_after(block_->ending, depth_);
  }
  bool next_word() {
    if (next_word_ == last_word_ || !is_run(*next_word_)) [[unlikely]]
      return next_other();
    const std::span<const BlockId> run = code_.blocks_of(*next_word_++);
    next_block_ = run.data();
    last_block_ = run.data() + run.size();
    return true;
  }
  bool is_run(uint32_t word) const { return word - 1 < run_count_ - 1; }
  bool next_other();
  bool read_frame();
  bool take_marker();
  bool report_damage();

  Log& log_;
  const Code& code_;
  const Block* blocks_;
  uint32_t run_count_;
  std::span<const Log::Frame> frames_;  ///< Those still to be read.
  uint64_t frame_offset_ = 0;
  uint64_t next_frame_index_;
  std::vector<uint32_t> words_;
  const uint32_t* next_word_ = nullptr;
  const uint32_t* last_word_ = nullptr;
  const BlockId* next_block_ = nullptr;
  const BlockId* last_block_ = nullptr;

  const Block* block_ = nullptr;
  Marker marker_ = Marker::time;
  std::span<const uint32_t> operands_;
  uint64_t index_;
  uint64_t pending_instructions_ = 0;
  uint32_t depth_ = 0;
  uint32_t next_depth_ = 0;
  int64_t time_ns_;
  int64_t tid_;
};

}  // namespace weft::replay
