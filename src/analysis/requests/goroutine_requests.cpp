#include "analysis/requests/goroutine_requests.hpp"

#include <algorithm>

#include "analysis/goroutines/goroutine_division.hpp"

namespace weft::analysis {
namespace {

/// Its read, and then those steps that a goroutine took, in order.
std::vector<RequestStep> goroutine_steps_of(const LoggedRequest& request) {
  std::vector<RequestStep> steps = {{.time_ns = request.read_ns,
                                     .tid = request.tid,
                                     .action = RequestStep::Action::begin,
                                     .goroutine = request.goroutine}};
  std::ranges::copy_if(request.steps, std::back_inserter(steps), [&](const RequestStep& step) {
    return step.goroutine != 0 && step.time_ns > request.read_ns;
  });
  std::ranges::sort(steps, {}, &RequestStep::time_ns);
  return steps;
}

int64_t interval_end_ns(const GoroutineInterval& interval) { return interval.window.end_ns; }

}  // namespace

std::optional<GoroutineRequest> GoroutineRequest::of(const LoggedRequest& request, TimeWindow window,
                                                     const RequestLog& requests,
                                                     const GoroutineLog& goroutines) {
  std::vector<RequestStep> steps = goroutine_steps_of(request);
  if (steps.back().goroutine == 0) return std::nullopt;
  if (steps.back().time_ns < window.end_ns)
    steps.push_back({.time_ns = window.end_ns,
                     .tid = 0,
                     .action = RequestStep::Action::end,
                     .goroutine = steps.back().goroutine});
  GoroutineRequest result(request, window, goroutines);
  for (size_t index = 1; index < steps.size(); ++index)
    result.add_gap(steps[index - 1], steps[index], requests);
  return result;
}

void GoroutineRequest::add_gap(const RequestStep& from, const RequestStep& to, const RequestLog& requests) {
  const GoroutineId goroutine = {request_.pid, to.goroutine};
  own_goroutines_.insert(to.goroutine);
  GoroutineMoment start = {from.time_ns, from.goroutine == to.goroutine ? from.tid : 0};
  const std::span<const RequestStep> steps = requests.steps_of(goroutine);
  // The requests that one write answers cannot be told apart.
  for (auto step = std::ranges::lower_bound(steps, to.time_ns, {}, &RequestStep::time_ns);
       to.goroutine != GoroutineId::unknown && step != steps.begin() && step[-1].time_ns > from.time_ns;) {
    --step;
    if (step->action != RequestStep::Action::end || step->time_ns >= request_.end_ns - 1) continue;
    backlogs_.push_back({overlap({from.time_ns, step->time_ns}, window_), &*step});
    start = {step->time_ns, step->tid};
    break;
  }
  const std::span<const RequestStep> of_thread = requests.steps_of(start.tid);
  const auto next = std::ranges::upper_bound(of_thread, start.time_ns, {}, &RequestStep::time_ns);
  if (next != of_thread.end() && next->goroutine != to.goroutine) start.has_left_by_ns = next->time_ns;
  for (GoroutineInterval& interval : goroutines_.between(goroutine, start, {to.time_ns, to.tid})) {
    interval.window = overlap(interval.window, window_);
    if (interval.window.length_ns() > 0) intervals_.push_back(interval);
  }
}

const GoroutineInterval* GoroutineRequest::wait_ended_by(const UpstreamCall& call) const {
  const auto wait = std::ranges::lower_bound(intervals_, call.end_ns, {}, interval_end_ns);
  if (wait == intervals_.end() || wait->window.begin_ns > call.end_ns || !wait->wake) return nullptr;
  // A lock's holder may have made a call of its own.
  return part_of_wait(*wait, goroutines_.stacks()).cause != Cause::lock ? &*wait : nullptr;
}

TimeWindow GoroutineRequest::awaited_part(const UpstreamCall& call, TimeWindow window) const {
  if (own_goroutines_.contains(call.goroutine)) return window;
  const GoroutineInterval* const wait = wait_ended_by(call);
  return wait != nullptr ? overlap(wait->window, window) : TimeWindow{};
}

std::optional<Part> GoroutineRequest::wait_during(TimeWindow window) const {
  for (auto next = std::ranges::upper_bound(intervals_, window.begin_ns, {}, interval_end_ns);
       next != intervals_.end() && next->window.begin_ns < window.end_ns; ++next) {
    if (next->state == ThreadState::blocked &&
        2 * overlap(next->window, window).length_ns() >= window.length_ns())
      return part_of_wait(*next, goroutines_.stacks());
  }
  return std::nullopt;
}

Division GoroutineRequest::divide(std::span<const TimeWindow> call_windows) const {
  GoroutineDivider own(goroutines_, window_.length_ns());
  for (GoroutineInterval interval : intervals_) {
    for (const TimeWindow& piece : without(interval.window, call_windows)) {
      interval.window = piece;
      own.add(request_.pid, interval);
    }
  }
  Division shares = std::move(own).finish();
  for (const auto& [window, step] : backlogs_) {
    const LoggedRequest& other = *step->request;
    Share share = {
        .role = Share::Role::queued,
        .tid = step->tid,
        .windows = without(window, call_windows),
        .request = RequestInfo{other.kind->name, other.name, other.peer, 1, other.link == request_.link},
        .is_thread_shared = true,
        .is_of_goroutine = true};
    GoroutineDivider busy(goroutines_, window_.length_ns());
    for (const TimeWindow& piece : share.windows) {
      for (const GoroutineInterval& interval : goroutines_.within({request_.pid, step->goroutine}, piece))
        busy.add(request_.pid, interval);
    }
    share.meanwhile = std::move(busy).finish();
    if (!share.windows.empty()) shares.push_back(std::move(share));
  }
  return shares;
}

uint64_t last_goroutine_of(const LoggedRequest& request) {
  const uint64_t goroutine = goroutine_steps_of(request).back().goroutine;
  return goroutine != GoroutineId::unknown ? goroutine : 0;
}

bool ran_on_thread(const LoggedRequest& request, int64_t tid, TimeWindow window,
                   const GoroutineLog& goroutines) {
  int64_t ns = 0;
  for (const GoroutineInterval& interval :
       goroutines.within({request.pid, last_goroutine_of(request)}, window))
    ns += interval.state == ThreadState::running && interval.tid == tid ? interval.window.length_ns() : 0;
  return 2 * ns > window.length_ns();
}

}  // namespace weft::analysis
