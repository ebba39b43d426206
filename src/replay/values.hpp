#pragma once

// Packs the words that runs log. Most equal the same word of the same run the last time that it ran. So each
// 32-bit half is stored as its difference from that, which starts as 0 in each frame:
//
//   changes   a bit for each half, low bits first, and padded to a byte for each run: whether it differs
//   deltas    32 bits for each that does, which replay/short_deltas.hpp shortens for storing

#include "replay/code.hpp"
#include "replay/path_frame.hpp"

namespace weft::replay {

/// The latest words of each run that has run in a frame.
class LatestWords {
 public:
  /// Word 0 of a run, which has room for a multiple of four after that. It moves at the next call.
  uint64_t* of(RunId run, size_t count) {
    if (run >= places_.size() || places_[run] == 0) [[unlikely]]
      add(run, count);
    return words_.data() + places_[run];
  }
  void clear();

 private:
  void add(RunId run, size_t count);

  std::vector<uint32_t> places_;  ///< In `words_`, by run; 0 for none.
  std::vector<RunId> runs_;
  std::vector<uint64_t> words_ = {0};
};

class ValuePacker {
 public:
  /// add_records() stops at the first run after this many of the records' elements.
  static constexpr size_t batch_halves = 16 << 10;

  /// `words` points to the run's word 1, and need not be aligned.
  void add(RunId run, const void* words, size_t count, PathFrame& frame);
  /// A faster way to add many runs, each followed in `records` by as many words as `word_counts` gives for
  /// it. Takes some valid ones from there, puts their numbers in `runs`, and returns how many. That is 0
  /// without AVX2.
  size_t add_records(std::span<const uint32_t>& records, std::span<const uint16_t> word_counts,
                     std::span<RunId> runs, PathFrame& frame);
  void clear() { latest_.clear(); }

 private:
  LatestWords latest_;
};

class ValueUnpacker {
 public:
  /// `frame` must stay as it is until the next start().
  void start(const PathFrame& frame);
  /// The words of the next run, from word 0. They expire at the next call. Null if the frame has too few.
  const uint64_t* next(RunId run, size_t count);

 private:
  LatestWords latest_;
  std::span<const uint8_t> changes_;
  std::span<const uint8_t> deltas_;
};

}  // namespace weft::replay
