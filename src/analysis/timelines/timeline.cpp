#include "analysis/timelines/timeline.hpp"

#include <numeric>

#include "analysis/explain/causes.hpp"
#include "analysis/same_process.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_involved = 8;
constexpr size_t max_other_lanes = 8;
constexpr size_t max_candidates = 256;
constexpr size_t max_loose_spans = 50;
constexpr size_t max_losses = 100;
constexpr int64_t min_margin_ns = 20'000;

int64_t moved(int64_t time_ns, int64_t by_ns) {
  int64_t sum = 0;
  return __builtin_add_overflow(time_ns, by_ns, &sum) ? time_ns : sum;
}

}  // namespace

Lane::Lane(Thread of, bool takes_part)
    : thread(std::move(of)),
      is_involved(takes_part),
      stretches(takes_part ? 400 : 200),
      scopes(takes_part ? 150 : 50),
      marks{Downsampled<Mark>(takes_part ? 128 : 64), Downsampled<Mark>(takes_part ? 128 : 32),
            Downsampled<Mark>(takes_part ? 128 : 32)} {}

uint64_t Lane::omitted() const {
  uint64_t count = stretches.omitted() + scopes.omitted();
  for (const Downsampled<Mark>& some : marks) count += some.omitted();
  return count;
}

Timeline::Timeline(int64_t begin_ns, int64_t end_ns, std::vector<int64_t> involved, int32_t contested_cpu)
    : involved_(std::move(involved)), contested_cpu_(contested_cpu), cross_thread_spans_(max_loose_spans) {
  const int64_t margin_ns = std::max((end_ns - begin_ns) / 4, min_margin_ns);
  begin_ns_ = moved(begin_ns, -margin_ns);
  end_ns_ = moved(std::max(begin_ns, end_ns), margin_ns);
  involved_.resize(std::min(involved_.size(), max_involved));
}

void Timeline::involve(int64_t tid) {
  if (involved_.size() == max_involved || involves(tid)) return;
  involved_.push_back(tid);
  if (const auto found = lanes_.find(tid); found != lanes_.end()) found->second.is_involved = true;
}

Lane* Timeline::add_lane(const Thread& thread, bool is_on_contested_cpu) {
  const int64_t tid = thread.tid;
  if (lanes_.size() >= (is_on_contested_cpu ? 2 : 1) * max_candidates && !involves(tid)) return nullptr;
  return &lanes_.try_emplace(tid, thread, involves(tid)).first->second;
}

Lane* Timeline::lane_of(const Event& event) {
  const int64_t tid = event.tid().value_or(0);
  const auto found = lanes_.find(tid);
  const int64_t pid = event.pid().value_or(0);
  if (found != lanes_.end() && may_be_same_process(found->second.thread.pid, pid)) return &found->second;
  if (tid == 0 && !involves(0)) return nullptr;
  const Thread thread = {tid, pid, std::string(event.comm()), true};
  if (found == lanes_.end()) return add_lane(thread);
  const int64_t key = thread_in_process(pid, tid);
  if (lanes_.size() >= max_candidates && !lanes_.contains(key)) return nullptr;
  return &lanes_.try_emplace(key, thread, false).first->second;
}

void Timeline::add(const Interval& interval, const Schedule& schedule, StackTable& stacks) {
  const Thread& thread = *interval.thread;
  const bool is_bystander = schedule.is_bystander(thread);
  // A bystander is seen only where it meets a recorded thread, and may have run in between.
  const State state = is_bystander && interval.state != State::running ? State::unknown : interval.state;
  const bool is_active = state == State::running || state == State::runnable;
  const int64_t length_ns = std::min(interval.end_ns, end_ns_) - std::max(interval.begin_ns, begin_ns_);
  const bool is_idle_throughout = !is_active && length_ns == end_ns_ - begin_ns_;
  // The wait for a first turn on a CPU is marked as unborn too, but by then the thread exists.
  const bool is_unborn = interval.is_unborn && interval.state == State::blocked;
  const bool is_on_contested_cpu = state == State::running && interval.cpu == contested_cpu_;
  if ((is_unborn || is_bystander || is_idle_throughout) && !is_on_contested_cpu && !involves(thread.tid))
    return;
  const auto found = lanes_.find(thread.tid);
  Lane* const lane = found != lanes_.end() ? &found->second : add_lane(thread, is_on_contested_cpu);
  if (lane == nullptr) return;
  lane->thread.is_recorded = !is_bystander;
  lane->thread.is_followed = thread.is_followed;
  lane->thread.birth_ns = thread.birth_ns;
  if (is_active) lane->active_ns += length_ns;
  if (!thread.comm.empty() && lane->thread.comm != thread.comm) lane->thread.comm = thread.comm;

  const int64_t whole_ns = interval.end_ns - interval.begin_ns;
  if (!lane->stretches.would_keep(whole_ns)) add_to_slices(*lane, state, interval.begin_ns, interval.end_ns);
  const auto displaced = lane->stretches.offer(whole_ns, [&] {
    Wake wake = interval.state == State::blocked ? interval.wake : Wake();
    const Interrupt interrupt = identify_interrupt(wake, stacks);
    const Thread* const waker = wake.by == Wake::thread ? schedule.thread(wake.tid) : nullptr;
    int64_t throttled_ns = 0;
    if (state == State::runnable) {
      for (const Throttles::Piece& piece :
           schedule.throttled_pieces(thread.tid, interval.begin_ns, interval.end_ns))
        throttled_ns += piece.quota != nullptr ? piece.end_ns - piece.begin_ns : 0;
    }
    return Lane::Stretch{interval.begin_ns,
                         interval.end_ns,
                         state,
                         interval.is_preempted,
                         is_unborn,
                         throttled_ns,
                         interval.cpu,
                         interval.syscall,
                         stacks.add(interval.stack),
                         interrupt,
                         waker != nullptr ? *waker : Thread{.tid = wake.by == Wake::thread ? wake.tid : 0},
                         stacks.add(wake.stack)};
  });
  if (displaced) add_to_slices(*lane, displaced->state, displaced->begin_ns, displaced->end_ns);
}

void Timeline::add_to_slices(Lane& lane, State state, int64_t begin_ns, int64_t end_ns) const {
  lane.slices.resize(Lane::slice_count);
  const int64_t slice_ns = (end_ns_ - begin_ns_) / static_cast<int64_t>(Lane::slice_count) + 1;
  const int64_t until_ns = std::min(end_ns, end_ns_) - begin_ns_;
  for (int64_t from_ns = std::max(begin_ns, begin_ns_) - begin_ns_; from_ns < until_ns;) {
    const int64_t slice = from_ns / slice_ns;
    const int64_t length_ns = std::min(until_ns - from_ns, slice_ns - from_ns % slice_ns);
    lane.slices[slice][static_cast<size_t>(state)] += length_ns;
    from_ns += length_ns;
  }
}

void Timeline::add(const Loss& loss) {
  if (losses_.size() < max_losses) return void(losses_.emplace_back(loss.begin_ns, loss.end_ns));
  losses_.back() = {std::min(losses_.back().first, loss.begin_ns),
                    std::max(losses_.back().second, loss.end_ns)};
}

void Timeline::finish(const Schedule& schedule) {
  constexpr auto running = static_cast<size_t>(State::running), unknown = static_cast<size_t>(State::unknown);
  // Of a bystander, the trace may have nothing but the wake-up that involves it.
  for (const int64_t tid : involved_) {
    const Thread* const thread = schedule.thread(tid);
    if (thread == nullptr || !schedule.is_bystander(*thread)) continue;
    Lane& lane = *add_lane(*thread);
    if (!lane.stretches.items().empty()) continue;
    lane.thread.is_recorded = false;
    lane.stretches.offer(end_ns_ - begin_ns_, [&] {
      return Lane::Stretch{.begin_ns = begin_ns_,
                           .end_ns = end_ns_,
                           .state = State::unknown,
                           .cpu = -1,
                           .syscall = no_syscall,
                           .stack = no_stack,
                           .waker_stack = no_stack};
    });
  }
  for (auto& [tid, lane] : lanes_) {
    const Thread* const last = schedule.thread(tid);
    if (!schedule.is_partly_seen(last != nullptr ? *last : lane.thread)) continue;
    // Only at the end is it known that the tracer followed only other threads, which makes this one a
    // bystander.
    lane.thread.is_recorded = false;
    for (Lane::Stretch& stretch : lane.stretches.items()) {
      if (stretch.state != State::running) stretch.state = State::unknown;
    }
    for (auto& slice : lane.slices) {
      const int64_t running_ns = slice[running], whole_ns = std::reduce(slice.begin(), slice.end());
      slice = {};
      slice[running] = running_ns;
      slice[unknown] = whole_ns - running_ns;
    }
  }
}

std::vector<const Lane*> Timeline::lanes() const {
  std::vector<const Lane*> shown;
  for (const int64_t tid : involved_) {
    if (const auto found = lanes_.find(tid); found != lanes_.end()) shown.push_back(&found->second);
  }
  std::vector<const Lane*> others;
  for (const auto& [tid, lane] : lanes_) {
    if (!lane.is_involved) others.push_back(&lane);
  }
  std::ranges::sort(others, std::greater(), [](const Lane* lane) {
    return std::tuple(lane->active_ns, lane->scopes.items().size(), -lane->thread.tid);
  });
  others.resize(std::min(others.size(), max_other_lanes));
  std::ranges::sort(others, {}, [](const Lane* lane) { return lane->thread.tid; });
  shown.insert(shown.end(), others.begin(), others.end());
  return shown;
}

void Timeline::for_each_thread(const std::function<void(const Thread&)>& on_thread) const {
  for (const Lane* lane : lanes()) {
    on_thread(lane->thread);
    for (const Lane::Stretch& stretch : lane->stretches.items()) {
      if (stretch.waker.tid != 0) on_thread(stretch.waker);
    }
  }
  for (const Lane::Scope& span : cross_thread_spans_.items()) {
    for (const int64_t tid : {span.tid, span.end_tid}) on_thread({.tid = tid});
  }
}

bool Timeline::omits_threads() const { return lanes().size() < lanes_.size(); }

}  // namespace weft::analysis
