#pragma once

#include "replay/log.hpp"
#include "replay/values.hpp"

namespace weft::replay {

/// Walks one call's path, a block or a marker at a time. Everything that it hands out has been checked.
class Cursor {
 public:
  /// Starts at the frame that holds the instruction with index `begin`.
  Cursor(Log& log, const TracedCall& call, uint64_t begin = 0);
  struct OneFrame {
    size_t number;  ///< In Log::path_of().
  };
  Cursor(Log& log, const TracedCall& call, OneFrame frame);
  /// Walks a frame that has not been written yet, and numbers its instructions from 0. `code` must not grow
  /// meanwhile.
  Cursor(const Code& code, const TracedCall& call, PathFrame frame);

  /// False at the end of the call.
  bool next() {
    index_ += pending_instructions_;
    depth_ = next_depth_;
    if (next_block_ == last_block_ && !next_word()) return false;
    if (next_block_ != last_block_) take_block();
    return true;
  }

  /// A faster alternative to next(), which goes straight to the next marker. For each run on the way it calls
  /// `visit(run, depth)`, which must return the depth after that run. index(), net_ns() and accesses() are
  /// not kept up.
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
  /// The accesses of the present block, or of a `memory` marker. They expire at next().
  std::span<const MemoryAccess> accesses();
  /// The fault of a `fault` marker or, at a block, the fatal one that follows it.
  std::optional<Fault> fault() const;
  /// Whether the rest of the walk writes to any byte from `begin` up to `end`. This is several times as fast
  /// as asking for each block's accesses, and uses the cursor up. Call it before next().
  bool writes_to(uint64_t begin, uint64_t end);

  const Code& code() const { return code_; }
  /// The run that the present block begins, or else `empty_run`.
  RunId begun_run() const {
    return is_block() && next_block_ == code_.blocks_of(next_word_[-1]).data() + 1 ? next_word_[-1]
                                                                                   : empty_run;
  }
  /// The words that the present block's run logged, from word 0. Null if they are damaged.
  const uint64_t* run_words();

  /// The index of the block's first instruction or, at a marker, of the next instruction.
  uint64_t index() const { return index_; }
  uint32_t depth() const { return depth_; }
  int64_t time_ns() const { return time_ns_; }
  /// With --times: the time since the call began, without the tracer's stops. At a block that ends in a call
  /// or a return it was read at that instruction. Elsewhere it is the latest reading.
  int64_t net_ns() const { return static_cast<int64_t>(net_ns_); }
  int64_t tid() const { return tid_; }

 private:
  void take_block() {
    block_ = blocks_ + *next_block_++;
    pending_instructions_ = block_->lengths.size();
    next_depth_ = depth_after(block_->ending, depth_);
    if (!times_.empty() && is_timed(block_->ending)) net_ns_ += take_leb128(times_);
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
  void start_frame();
  bool take_marker();
  bool report_damage();
  /// The operands of the next marker of a kind that directly follows the present block, from `word` on.
  std::span<const uint32_t> find_following(Marker kind, const uint32_t* word) const;
  void add_accesses(const AccessSite& site, const uint64_t* words, uint64_t& value);
  void add_fill(const AccessSite& site, const uint64_t* words, uint64_t value);
  void add_accesses(std::span<const uint32_t> operands, size_t instructions);

  Log* log_ = nullptr;
  bool has_memory_;
  bool has_times_;
  const Code& code_;
  const Block* blocks_;
  uint32_t run_count_;
  std::span<const Log::Frame> frames_;  ///< Those still to be read.
  const Log::Frame* stored_frame_ = nullptr;
  uint64_t next_frame_index_ = 0;
  PathFrame frame_;
  const uint32_t* next_word_ = nullptr;
  const uint32_t* last_word_ = nullptr;
  const BlockId* next_block_ = nullptr;
  const BlockId* last_block_ = nullptr;

  const Block* block_ = nullptr;
  Marker marker_ = Marker::time;
  std::span<const uint32_t> operands_;
  uint64_t index_ = 0;
  uint64_t pending_instructions_ = 0;
  uint32_t depth_ = 0;
  uint32_t next_depth_ = 0;
  int64_t time_ns_;
  int64_t tid_;
  uint64_t net_ns_ = 0;
  std::span<const uint8_t> times_;  ///< Those still to be taken.

  // Values are unpacked only on demand.
  ValueUnpacker unpacker_;
  const uint32_t* next_packed_word_ = nullptr;  ///< Null until the frame's values have been read.
  const uint64_t* run_words_ = nullptr;
  std::vector<MemoryAccess> accesses_;
  std::vector<uint64_t> computed_values_;
  std::vector<uint8_t> filled_bytes_;
};

}  // namespace weft::replay
