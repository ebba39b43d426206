#include "analysis/requests/request_division.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/requests/awaits.hpp"
#include "analysis/requests/goroutine_requests.hpp"

namespace weft::analysis {
namespace {

using StepAction = RequestStep::Action;
using ShareRole = Share::Role;

constexpr unsigned max_upstream_depth = 16;
/// Another request, or a call, has a share of its own if it takes at least one part in this many.
constexpr int64_t min_named_share = 20;

bool is_writing(const RequestStep& step) {
  return step.action == StepAction::write || step.action == StepAction::end;
}

/// A thread's time from one of its steps to the next.
struct Stint {
  TimeWindow window;
  const LoggedRequest* owner;  ///< Null for none.
  const RequestStep* first;    ///< Null if it is not known.
};

struct Segment {
  TimeWindow window;
  ShareRole role;
  int64_t tid;
  const LoggedRequest* behind = nullptr;
  const Await* await = nullptr;  ///< Of a parked one.
};

/// Whether a request has had a write or a call since its last read, before that time.
bool has_written_since_read(const LoggedRequest& request, int64_t time_ns) {
  const RequestStep* last = nullptr;
  for (const RequestStep& step : request.steps | std::views::reverse | std::views::take(64)) {
    if (step.time_ns < time_ns && (last == nullptr || step.time_ns > last->time_ns)) last = &step;
  }
  return last == nullptr || is_writing(*last);
}

const LoggedRequest* owner_between(const RequestStep* first, const RequestStep* next) {
  const LoggedRequest* const written = next != nullptr && is_writing(*next) ? next->request.get() : nullptr;
  if (first == nullptr || !first->request || first->action == StepAction::end) return written;
  // A loop that reads all its sockets first, and then runs the handlers, answers the one that it has run.
  const bool defers_work = !first->request->kind->is_served_at_read && written != nullptr &&
                           !has_written_since_read(*written, next->time_ns);
  return defers_work ? written : first->request.get();
}

std::vector<Stint> stints_in(std::span<const RequestStep> steps, TimeWindow window) {
  std::vector<Stint> stints;
  auto next = std::ranges::upper_bound(steps, window.begin_ns, {}, &RequestStep::time_ns);
  for (int64_t from_ns = window.begin_ns; from_ns < window.end_ns; ++next) {
    auto first = next != steps.begin() ? next - 1 : steps.end();
    // The requests of a pipeline are read at once.
    while (first != steps.end() && first != steps.begin() && first->action == StepAction::begin &&
           first[-1].time_ns == first->time_ns)
      --first;
    const RequestStep* const first_step = first != steps.end() ? &*first : nullptr;
    const bool is_last = next == steps.end();
    const int64_t until_ns = is_last ? window.end_ns : std::min(next->time_ns, window.end_ns);
    if (until_ns > from_ns)
      stints.push_back(
          {{from_ns, until_ns}, owner_between(first_step, is_last ? nullptr : &*next), first_step});
    from_ns = until_ns;
    if (is_last) break;
  }
  return stints;
}

RequestInfo info_of(const LoggedRequest& request) { return {request.kind->name, request.name, request.peer}; }

class RequestDivider {
 public:
  RequestDivider(const LoggedRequest& request, TimeWindow window, const RequestLog& log,
                 const GoroutineLog& goroutines, unsigned depth)
      : request_(request),
        window_{std::max(window.begin_ns, request.begin_ns), std::min(window.end_ns, request.end_ns)},
        log_(log),
        goroutines_(goroutines),
        in_go_(GoroutineRequest::of(request, window_, log, goroutines)),
        depth_(depth),
        awaits_(request.awaits) {
    std::ranges::sort(awaits_, {}, [](const Await& await) { return await.seen.begin_ns; });
  }

  Division divide() && {
    if (window_.length_ns() <= 0) return {};
    add_calls();
    add_wait_for_read();
    if (!in_go_) add_gaps();
    add_shares();
    for (Share& share : shares_) {
      if (share.role == ShareRole::own) share.awaits = awaits_;
    }
    if (in_go_) std::ranges::move(in_go_->divide(call_windows_), std::back_inserter(shares_));
    return std::move(shares_);
  }

 private:
  void add_gaps() {
    std::vector<RequestStep> steps = request_.steps;
    std::ranges::sort(steps, {}, &RequestStep::time_ns);
    RequestStep previous = {request_.read_ns, request_.tid, StepAction::begin};
    for (const RequestStep& step : steps) {
      if (step.time_ns > previous.time_ns) add_gap(std::exchange(previous, step), step, true);
    }
    add_gap(previous, {window_.end_ns, previous.tid, StepAction::end}, false);
  }

  TimeWindow clipped(int64_t begin_ns, int64_t end_ns) const { return overlap({begin_ns, end_ns}, window_); }

  /// A pipeline's requests that are answered by one write cannot be told apart.
  bool is_other(const LoggedRequest* owner) const {
    return owner != nullptr && owner != &request_ &&
           (owner->link != request_.link || owner->end_ns < request_.end_ns - 1);
  }

  void add_wait_for_read() {
    for (const Stint& stint :
         stints_in(log_.steps_of(request_.tid), clipped(request_.begin_ns, request_.read_ns))) {
      const bool is_behind =
          stint.owner != nullptr && stint.owner != &request_ &&
          (!in_go_ || ran_on_thread(*stint.owner, request_.tid, stint.window, goroutines_));
      add({stint.window, ShareRole::queued, request_.tid, is_behind ? stint.owner : nullptr});
    }
  }

  /// Whether a thread reads a request on another connection than the one that it had.
  static bool takes_new_client(std::span<const Stint> stints) {
    const RequestStep* const held = stints.front().first;
    return std::ranges::any_of(stints.subspan(1), [&](const Stint& stint) {
      return stint.first != nullptr && stint.first->action == StepAction::begin &&
             (held == nullptr || !held->request || held->request->link != stint.first->request->link);
    });
  }

  /// The time between two of the request's own steps is that of the thread that takes the second.
  void add_gap(const RequestStep& from, const RequestStep& to, bool is_resumed) {
    const std::vector<Stint> stints = stints_in(log_.steps_of(to.tid), clipped(from.time_ns, to.time_ns));
    const auto is_others = [&](const Stint& stint) { return is_other(stint.owner); };
    const auto first = std::ranges::find_if(stints, is_others);
    const auto last = std::ranges::find_if(stints | std::views::reverse, is_others).base();
    // Up to here, the request cannot have been ready.
    int64_t ready_ns = to.ready_ns;
    if (from.tid != to.tid) {
      // One that passes to a pool of workers was ready at once. But a worker that takes on later clients
      // first shows it to be suspended, as a virtual thread is, for nobody knows how long.
      if (first == stints.end() || !takes_new_client(stints)) ready_ns = from.time_ns;
    } else if (to.ready_ns == to.time_ns && is_resumed) {
      ready_ns = last_round_ns(stints);
    }
    for (auto stint = stints.begin(); stint != stints.end(); ++stint) {
      const bool is_after_idle = stint->first != nullptr && stint->first->action == StepAction::idle;
      const bool is_own = stint < first
                              ? first == stints.end() || (from.tid == to.tid && !is_after_idle)
                              : stint >= last || (stint->owner != nullptr && !is_other(stint->owner));
      if (is_own) {
        add({stint->window, ShareRole::own, to.tid});
        continue;
      }
      const int64_t split_ns = std::clamp(std::min(ready_ns, next_await_ready_ns(stints, stint->window)),
                                          stint->window.begin_ns, stint->window.end_ns);
      add_parked({stint->window.begin_ns, split_ns}, to.tid);
      add({{split_ns, stint->window.end_ns}, ShareRole::queued, to.tid, stint->owner});
    }
  }

  /// The awaits that were seen within a window, or that touch it.
  std::span<const Await> awaits_in(TimeWindow window) const {
    const auto first = std::ranges::partition_point(
        awaits_, [&](const Await& await) { return await.seen.end_ns < window.begin_ns; });
    return {first, std::find_if(first, awaits_.end(),
                                [&](const Await& await) { return await.seen.begin_ns > window.end_ns; })};
  }

  /// A task is still seen in an await that is over, for as long as its loop is busy. So where it leaves an
  /// await, it may have been ready for the loop's whole last round.
  int64_t next_await_ready_ns(std::span<const Stint> stints, TimeWindow during) const {
    const std::span<const Await> awaits = awaits_in(during);
    if (awaits.empty() ||
        (&awaits.front() != &awaits_.back() && awaits.data()[1].stack == awaits.front().stack))
      return INT64_MAX;
    const int64_t end_ns = awaits.front().seen.end_ns;
    const auto later = std::ranges::partition_point(
        stints, [&](const Stint& stint) { return stint.window.begin_ns <= end_ns; });
    return end_ns < stints.back().window.end_ns ? last_round_ns({stints.begin(), later}) : INT64_MAX;
  }

  void add_parked(TimeWindow rest, int64_t tid) {
    for (const Await& await : awaits_in(rest)) {
      const TimeWindow awaited = overlap(rest, await.seen);
      if (awaited.length_ns() <= 0) continue;
      add({{rest.begin_ns, awaited.begin_ns}, ShareRole::parked, tid});
      add({awaited, ShareRole::parked, tid, nullptr, &await});
      rest.begin_ns = awaited.end_ns;
    }
    add({rest, ShareRole::parked, tid});
  }

  static int64_t last_round_ns(std::span<const Stint> stints) {
    std::set<uint64_t> links;
    const RequestStep* next = nullptr;
    for (const Stint& stint : stints | std::views::reverse) {
      const RequestStep* const step = stint.first;
      // The thread has answered one request, and done no other work until the next arrived.
      if (step != nullptr && step->action == StepAction::end && next != nullptr &&
          next->action == StepAction::begin && next->ready_ns > step->time_ns)
        return next->ready_ns;
      next = step;
      if (step != nullptr &&
          (step->action == StepAction::idle ||
           (step->action == StepAction::begin && !links.insert(step->request->link).second)))
        return stint.window.end_ns;
    }
    return INT64_MIN;
  }

  /// Of calls that are made at once, the time goes to the one that ends last.
  void add_calls() {
    std::vector<const UpstreamCall*> calls;
    calls.reserve(request_.calls.size());
    for (const UpstreamCall& call : request_.calls) calls.push_back(&call);
    std::ranges::sort(calls, std::greater(), &UpstreamCall::end_ns);
    int64_t until_ns = window_.end_ns;
    for (const UpstreamCall* call : calls) {
      TimeWindow window = clipped(call->begin_ns, std::min(call->end_ns, until_ns));
      if (in_go_) window = in_go_->awaited_part(*call, window);
      if (window.length_ns() <= 0 || !is_waited_for(*call) || awaits_something_else(window)) continue;
      until_ns = window.begin_ns;
      call_windows_.push_back(window);
      add_call(*call, window);
    }
    std::ranges::reverse(call_windows_);
    for (Share& share : shares_) std::ranges::reverse(share.windows);
  }

  /// A request that is answered without its call's reply may have sent it off and gone on. Only one that did
  /// nothing else in between has given up waiting for it.
  bool is_waited_for(const UpstreamCall& call) const {
    return call.end_ns != INT64_MAX || std::ranges::none_of(request_.calls, [&](const UpstreamCall& other) {
             return other.begin_ns > call.begin_ns && other.end_ns != INT64_MAX;
           });
  }

  /// A call that one of asyncio's tasks makes in the background can pass for the request's own. But a request
  /// that goes on soon after the reply may have been polling for it.
  bool awaits_something_else(TimeWindow call) const {
    const std::span<const Await> awaits = awaits_in(call);
    const auto is_unrelated = [](const Await& await) {
      return await.cause == Cause::sleep || await.cause == Cause::lock || await.cause == Cause::semaphore;
    };
    return !awaits.empty() && std::ranges::all_of(awaits, is_unrelated) &&
           (call.end_ns == window_.end_ns || awaits.back().seen.end_ns > call.end_ns + longest_resumption_ns);
  }

  void add_call(const UpstreamCall& call, TimeWindow window) {
    const bool is_long = window.length_ns() >= window_.length_ns() / min_named_share;
    Share share = {ShareRole::upstream, call.tid, {window}, RequestInfo{.name = call.name}, call.peer};
    const std::span<const RequestStep> steps = log_.steps_of(call.tid);
    const std::span<const RequestStep> meanwhile(
        std::ranges::upper_bound(steps, window.begin_ns, {}, &RequestStep::time_ns),
        std::ranges::upper_bound(steps, window.end_ns, {}, &RequestStep::time_ns));
    if (in_go_) share.part = in_go_->wait_during(window);
    share.is_thread_shared = in_go_ || std::ranges::any_of(meanwhile, [&](const RequestStep& step) {
                               return is_other(step.request.get());
                             });
    if (const std::span<const Await> awaits = awaits_in(window); !awaits.empty()) {
      const auto length_ns = [&](const Await& await) { return overlap(window, await.seen).length_ns(); };
      share.part = Part{.stack = std::ranges::max(awaits, {}, length_ns).stack};
      share.awaits.assign(awaits.begin(), awaits.end());
    }
    if (call.served) share.request->kind = call.served->kind->name;
    if (is_long && call.served && depth_ < max_upstream_depth) {
      share.upstream_tid = call.served->steps.empty() ? call.served->tid : call.served->steps.back().tid;
      share.request->begin_ns = call.served->begin_ns;
      share.request->end_ns = call.served->end_ns != INT64_MAX ? call.served->end_ns : window.end_ns;
      share.meanwhile = RequestDivider(*call.served, window, log_, goroutines_, depth_ + 1).divide();
    }
    // Many short calls to one server add up.
    const auto [alike, is_first] = short_calls_.try_emplace({call.peer, call.tid}, shares_.size());
    if (is_long && is_first) short_calls_.erase(alike);
    if (is_long || is_first) return shares_.push_back(std::move(share));
    Share& sum = shares_[alike->second];
    sum.windows.push_back(window);
    if (!sum.part) sum.part = std::move(share.part);
    sum.is_thread_shared |= share.is_thread_shared;
    if (sum.request->name != call.name) sum.request->name.clear();
    ++sum.request->count;
  }

  /// Leaves out the time of the calls.
  void add(Segment segment) {
    for (const TimeWindow& piece : without(segment.window, call_windows_)) {
      segment.window = piece;
      segments_.push_back(segment);
    }
  }

  void add_shares() {
    std::map<const LoggedRequest*, int64_t> ns_behind;
    for (const Segment& segment : segments_) ns_behind[segment.behind] += segment.window.length_ns();
    const auto is_brief = [&](const LoggedRequest* other) {
      return other != nullptr && ns_behind[other] < window_.length_ns() / min_named_share;
    };
    std::map<std::tuple<ShareRole, int64_t, bool, const LoggedRequest*, StackId>, size_t> indices;
    std::set<const LoggedRequest*> counted;
    for (const auto& [window, role, tid, behind, await] : segments_) {
      const bool is_summed = is_brief(behind);
      const auto [place, is_new] = indices.try_emplace(
          {role, tid, is_summed, is_summed ? nullptr : behind, await != nullptr ? await->stack : no_stack},
          shares_.size());
      Share& share = is_new ? shares_.emplace_back(Share{role, tid}) : shares_[place->second];
      share.is_of_goroutine = in_go_.has_value();
      share.may_be_suspended = window.begin_ns >= request_.read_ns;
      if (is_new && await != nullptr) share.part = Part{.cause = await->cause, .stack = await->stack};
      if (share.windows.empty() || share.windows.back().end_ns != window.begin_ns)
        share.windows.push_back(window);
      share.windows.back().end_ns = window.end_ns;
      if (behind != nullptr && (counted.insert(behind).second || is_new)) count_behind(share, *behind);
    }
  }

  void count_behind(Share& share, const LoggedRequest& other) const {
    if (!share.request) {
      share.request = info_of(other);
      share.request->is_same_client = other.link == request_.link;
      name_pipeline(other, *share.request);
      return;
    }
    RequestInfo& sum = *share.request;
    ++sum.count;
    sum.is_same_client &= other.link == request_.link;
    if (sum.name != other.name) sum.name.clear();
    if (sum.peer != other.peer) sum.peer.clear();
  }

  /// Any of the requests that were read and answered together may be the slow one.
  void name_pipeline(const LoggedRequest& first, RequestInfo& info) const {
    constexpr size_t max_names = 4;
    std::set<std::string_view> names = {first.name};
    for (const RequestStep& step :
         std::ranges::equal_range(log_.steps_of(first.tid), first.read_ns, {}, &RequestStep::time_ns)) {
      if (!step.request || step.request->end_ns != first.end_ns || !names.insert(step.request->name).second)
        continue;
      if (names.size() > max_names) return void(info.name += " or another");
      info.name += " or " + step.request->name;
    }
  }

  const LoggedRequest& request_;
  TimeWindow window_;
  const RequestLog& log_;
  const GoroutineLog& goroutines_;
  std::optional<GoroutineRequest> in_go_;
  unsigned depth_;
  std::vector<Await> awaits_;                                      ///< In order.
  std::vector<TimeWindow> call_windows_;                           ///< In order.
  std::map<std::pair<std::string, int64_t>, size_t> short_calls_;  ///< Their share, by peer and thread.
  std::vector<Segment> segments_;
  Division shares_;
};

}  // namespace

Division divide_request(const LoggedRequest& request, TimeWindow window, const RequestLog& log,
                        const GoroutineLog& goroutines) {
  return RequestDivider(request, window, log, goroutines, 0).divide();
}

}  // namespace weft::analysis
