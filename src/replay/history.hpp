#pragma once

#include <deque>

#include <weft/instructions.hpp>

#include "replay/log_writer.hpp"

namespace weft::replay {

/// Holds the frames with a call's newest instructions, for --last.
class History {
 public:
  explicit History(uint64_t kept_instructions) : kept_instructions_(kept_instructions) {}

  /// Adds a frame, and drops the oldest ones that are no longer needed.
  void add(const PathFrame& frame);
  /// Writes exactly the newest `count` instructions, or all if there are fewer. Returns how many it wrote.
  uint64_t write(LogWriter& log, const TracedCall& call, uint64_t count);

 private:
  void drop_frames_beyond(uint64_t count);

  uint64_t kept_instructions_;
  uint64_t instructions_ = 0;
  std::deque<PathFrame> frames_;
};

}  // namespace weft::replay
