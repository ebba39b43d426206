#pragma once

// Divides a goroutine's time into shares:
//
//   while it runs, the time is its thread's, which explains it with samples, system calls and preemption;
//   while it is runnable, it is queued behind whatever the thread that it left, or will get, does;
//   a wait has its own stack, and what its waker did meanwhile is divided in turn.

#include <memory>

#include "analysis/goroutines/goroutine_log.hpp"

namespace weft::analysis {

class GoroutineDivider {
 public:
  /// `span_ns` is the length of the span that is explained.
  GoroutineDivider(const GoroutineLog& log, int64_t span_ns, unsigned depth = 0)
      : log_(log), span_ns_(span_ns), depth_(depth) {}

  /// Takes intervals of the log, or pieces of them, in order.
  void add(int64_t pid, const GoroutineInterval& interval);
  Division finish() &&;

 private:
  struct Entry {
    Share share;
    int64_t longest_ns = 0;
    std::unique_ptr<GoroutineDivider> waker;
  };

  void add_wait(int64_t pid, const GoroutineInterval& wait, Entry& entry);

  const GoroutineLog& log_;
  int64_t span_ns_;
  unsigned depth_;
  /// By the state, the thread, the stack and, if it was woken, the waker's. All timers are alike.
  std::map<std::tuple<ThreadState, int64_t, StackId, std::optional<StackId>>, Entry> entries_;
};

/// A blocked part with a wait's cause and stack, and no time yet.
Part part_of_wait(const GoroutineInterval& wait, StackTable& stacks);

}  // namespace weft::analysis
