#pragma once

// Packs the words that runs log. Most equal the same word of the same run the last time that it ran, or are
// near it. So each is stored as its difference from that word, which is 0 at the start of a frame:
//
//   lengths   four bits for each word, low bits first, and padded to a byte for each run: 0 to 8
//   deltas    that many bytes of the difference, with its sign moved to the lowest bit

#include "replay/code.hpp"
#include "replay/path_frame.hpp"

namespace weft::replay {

/// The latest words of each run that has run in a frame.
class LatestWords {
 public:
  /// Word 0 of a run, which has room for an even number after that. It moves at the next call.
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
  /// `words` points to the run's word 1, and need not be aligned.
  void add(RunId run, const void* words, size_t count, PathFrame& frame);
  void clear() { latest_.clear(); }

 private:
  LatestWords latest_;
};

class ValueUnpacker {
 public:
  /// `frame` must stay as it is until the next start().
  void start(PathFrame& frame);
  /// The words of the next run, from word 0. They expire at the next call. Null if the frame has too few.
  const uint64_t* next(RunId run, size_t count);

 private:
  LatestWords latest_;
  std::span<const uint8_t> lengths_;
  const uint8_t* delta_ = nullptr;
  const uint8_t* last_delta_ = nullptr;
};

}  // namespace weft::replay
