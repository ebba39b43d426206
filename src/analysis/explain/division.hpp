#pragma once

// A span that is not simply one thread's time: a request, a call in a goroutine or a command. It is first
// divided into shares, each of which is some stretches of one thread's time. The pass over the scheduler's
// events then explains each.

#include <functional>

#include <weft/explain.hpp>

#include "analysis/explain/time_window.hpp"

namespace weft::analysis {

class Breakdown;

/// A time in which the task that answers a request was seen to be suspended in one place.
struct Await {
  TimeWindow seen;
  StackId stack;
  Cause cause;
};

struct Share {
  enum class Role : uint8_t {
    own,         ///< The thread works for the span, or waits on its behalf.
    queued,      ///< The span is ready, and the thread does something else.
    parked,      ///< The span waits for something that the trace does not show, and the thread serves others.
    upstream,    ///< The span waits for another server's reply.
    threadless,  ///< Its goroutine is on no known thread, and `part` says why. `tid` is a waker's, or 0.
  };

  Role role = Role::own;
  int64_t tid = 0;
  std::vector<TimeWindow> windows;  ///< In order.
  /// What a queued span is behind, or what it has asked of an upstream server.
  std::optional<RequestInfo> request;

  // Of an upstream share.
  std::string peer;
  bool is_thread_shared = false;  ///< What the thread did meanwhile says nothing of it.
  int64_t upstream_tid = 0;       ///< 0 if that server is not recorded.

  /// What the other party did: the upstream server for its request, a goroutine's waker, or a goroutine that
  /// served another request first.
  std::vector<Share> meanwhile;

  /// Of a queued share: the request had been read, and is only presumed to have been ready again.
  bool may_be_suspended = false;

  bool is_of_goroutine = false;
  std::optional<Part>
      part;  ///< The cause and the stacks of a goroutine's or a task's wait, without its time.
  std::vector<Await> awaits;  ///< Those of its request, in order, if its breakdown is to show them.

  std::optional<ProcessInfo> process;  ///< Of a command: the one on its critical path.

  Breakdown* breakdown = nullptr;  ///< Explains the thread's time in the windows.

  int64_t ns() const {
    int64_t sum_ns = 0;
    for (const TimeWindow& window : windows) sum_ns += window.length_ns();
    return sum_ns;
  }
};

using Division = std::vector<Share>;

/// Visits the shares that need a breakdown, at any depth.
void for_each_thread_share(Division& division, const std::function<void(Share&)>& visit);

/// Finishes the breakdowns. The parts add up to `total_ns`, longest first.
std::vector<Part> parts_of_division(const Division& division, int64_t total_ns,
                                    const std::function<ThreadInfo(int64_t tid)>& thread_of);

}  // namespace weft::analysis
