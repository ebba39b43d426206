#pragma once

// In Go a request's time is that of goroutines. From one of its steps to the next, it is that of the
// goroutine which takes the second.

#include "analysis/goroutines/goroutine_log.hpp"
#include "analysis/requests/request_log.hpp"

namespace weft::analysis {

class GoroutineRequest {
 public:
  /// Nothing unless a goroutine has read or answered the request. `window` is the part of it that is wanted.
  static std::optional<GoroutineRequest> of(const LoggedRequest& request, TimeWindow window,
                                            const RequestLog& requests, const GoroutineLog& goroutines);

  /// The part of a call's window that the request waited for. If another goroutine made the call, that is
  /// only the wait which the reply ended.
  TimeWindow awaited_part(const UpstreamCall& call, TimeWindow window) const;
  /// Where the request's goroutine waited for most of a window, if it did.
  std::optional<Part> wait_during(TimeWindow window) const;
  /// Its time from the read on, but for the windows of its calls, which are in order.
  Division divide(std::span<const TimeWindow> call_windows) const;

 private:
  /// Some time in which the goroutine was still busy with another request.
  struct Backlog {
    TimeWindow window;
    const RequestStep* last_step;
  };

  GoroutineRequest(const LoggedRequest& request, TimeWindow window, const GoroutineLog& goroutines)
      : request_(request), window_(window), goroutines_(goroutines) {}

  void add_gap(const RequestStep& from, const RequestStep& to, const RequestLog& requests);
  const GoroutineInterval* wait_ended_by(const UpstreamCall& call) const;

  const LoggedRequest& request_;
  TimeWindow window_;
  const GoroutineLog& goroutines_;
  std::set<uint64_t> own_goroutines_;
  std::vector<GoroutineInterval> intervals_;  ///< In order.
  std::vector<Backlog> backlogs_;
};

/// The goroutine that had a request last; 0 if there is none, or it is not known.
uint64_t last_goroutine_of(const LoggedRequest& request);

/// Whether a request's goroutine ran on a thread for most of a window.
bool ran_on_thread(const LoggedRequest& request, int64_t tid, TimeWindow window,
                   const GoroutineLog& goroutines);

}  // namespace weft::analysis
