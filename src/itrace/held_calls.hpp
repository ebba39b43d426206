#pragma once

#include <deque>
#include <map>

#include "itrace/options.hpp"
#include "replay/call_writer.hpp"

namespace weft::itrace {

/// With --last, holds the calls that have ended, for as long as later calls of their thread may displace
/// them.
class HeldCalls {
 public:
  explicit HeldCalls(const Options& options) : options_(options) {}

  void add(const TracedCall& call, replay::CallWriter&& writer);
  void write_thread(int64_t tid);
  void write_all();
  uint64_t written_instructions() const { return written_instructions_; }

 private:
  struct Held {
    std::deque<replay::CallWriter> calls;
    uint64_t instructions = 0;
  };

  void write(replay::CallWriter& call, uint64_t count);

  const Options& options_;
  std::map<int64_t, Held> threads_;
  uint64_t written_instructions_ = 0;
};

}  // namespace weft::itrace
