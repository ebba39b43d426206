#include "analysis/goroutines/goroutine_log.hpp"

#include <algorithm>
#include <utility>

#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

/// At the default rate, on the CPU whose clock is slowest.
constexpr int64_t usual_period_ns = 1'060'000;
/// How much later than its period a sample may come.
constexpr int64_t sample_delay_ns = 500'000;

std::optional<ThreadState> goroutine_state_of(model::Role role) {
  if (role == model::Role::goroutine_running) return ThreadState::running;
  if (role == model::Role::goroutine_runnable) return ThreadState::runnable;
  return role == model::Role::goroutine_waiting || role == model::Role::goroutine_stopped
             ? std::optional(ThreadState::blocked)
             : std::nullopt;
}

/// Goes no further back than 0.
int64_t earlier_by(int64_t time_ns, uint64_t length_ns) {
  return time_ns - static_cast<int64_t>(std::min<uint64_t>(length_ns, std::max<int64_t>(time_ns, 0)));
}

/// A snapshot reports an interval as far as it has got, and its end reports it again.
void remove_overlaps(std::vector<GoroutineInterval>& intervals) {
  std::ranges::sort(intervals, [](const GoroutineInterval& left, const GoroutineInterval& right) {
    return std::tie(left.window.begin_ns, right.window.end_ns) <
           std::tie(right.window.begin_ns, left.window.end_ns);
  });
  std::vector<GoroutineInterval> apart;
  for (GoroutineInterval& interval : intervals) {
    if (!apart.empty())
      interval.window.begin_ns = std::max(interval.window.begin_ns, apart.back().window.end_ns);
    if (interval.window.length_ns() > 0) apart.push_back(interval);
  }
  intervals = std::move(apart);
}

int64_t end_of_interval(const GoroutineInterval& interval) { return interval.window.end_ns; }

}  // namespace

TimeWindow window_of_goroutine_state(const Event& event) {
  const auto& fields = model::meaning_of(event.type()).goroutine;
  const int64_t end_ns = earlier_by(event.time_ns(), event.value(*fields.ended_ns).bits());
  return {earlier_by(end_ns, event.value(*fields.duration_ns).bits()), end_ns};
}

GoroutineLog::GoroutineLog(std::vector<TimeWindow> windows, StackTable& stacks)
    : windows_(merge_windows(std::move(windows))), stacks_(stacks) {}

std::set<std::string> GoroutineLog::event_names(const Reader& reader) {
  std::set<std::string> names;
  for (const EventType* type : reader.event_types()) {
    const model::Role role = model::role_of(*type);
    if (goroutine_state_of(role) || role == model::Role::goroutine_wake) names.insert(type->name);
  }
  for (const EventType* type : reader.event_types()) {
    if (!names.empty() && model::role_of(*type) == model::Role::sample) names.insert(type->name);
  }
  return names;
}

bool GoroutineLog::is_wanted(TimeWindow window) const {
  const auto next = std::ranges::lower_bound(windows_, window.begin_ns, {}, &TimeWindow::end_ns);
  return next != windows_.end() && next->begin_ns <= window.end_ns;
}

void GoroutineLog::see(const Event& event) {
  const model::Meaning& meaning = model::meaning_of(event.type());
  const std::optional<ThreadState> state = goroutine_state_of(meaning.role);
  const auto number = [&](const Field* field) { return event.value(*field).bits(); };
  if (meaning.role == model::Role::sample && meaning.weight != nullptr && sample_period_ns_ == 0)
    sample_period_ns_ = static_cast<uint32_t>(number(meaning.weight));
  if (!state && meaning.role != model::Role::goroutine_wake) return;
  const GoroutineId goroutine = {event.pid().value_or(0), number(meaning.goroutine.id)};
  const int64_t time_ns = event.time_ns();
  pids_.insert(goroutine.pid);
  if (!state) {
    if (is_wanted({time_ns, time_ns}))
      wakes_.push_back(
          {goroutine,
           {time_ns, number(meaning.goroutine.waker), event.tid().value_or(0), stacks_.add_user(event)}});
    return;
  }
  GoroutineInterval interval = {window_of_goroutine_state(event), *state};
  if (!is_wanted(interval.window)) return;
  interval.is_stopped = meaning.role == model::Role::goroutine_stopped;
  if (state == ThreadState::blocked) {
    interval.stack = stacks_.add_user(event);
  } else {
    interval.tid = static_cast<int64_t>(number(meaning.tid));
  }
  intervals_[goroutine].push_back(interval);
}

void GoroutineLog::finish() {
  for (auto& [goroutine, intervals] : intervals_) remove_overlaps(intervals);
  for (const auto& [goroutine, wake] : std::exchange(wakes_, {})) {
    std::vector<GoroutineInterval>& intervals = intervals_[goroutine];
    const auto wait = std::ranges::lower_bound(intervals, wake.time_ns, {}, end_of_interval);
    if (wait != intervals.end() && wait->window.begin_ns <= wake.time_ns &&
        wait->state == ThreadState::blocked)
      wait->wake = wake;
  }
}

std::vector<GoroutineInterval> GoroutineLog::between(GoroutineId goroutine, GoroutineMoment from,
                                                     GoroutineMoment to) const {
  std::vector<GoroutineInterval> result;
  const auto found = intervals_.find(goroutine);
  const std::span<const GoroutineInterval> all =
      found != intervals_.end() ? found->second : std::span<const GoroutineInterval>();
  for (auto next = std::ranges::upper_bound(all, from.time_ns, {}, end_of_interval);
       next != all.end() && next->window.begin_ns < to.time_ns; ++next) {
    // It had in fact ended.
    if (from.tid != 0 && next->window.begin_ns < from.time_ns &&
        (next->state != ThreadState::running || next->tid != from.tid))
      continue;
    GoroutineInterval& interval = result.emplace_back(*next);
    interval.window = {std::max(next->window.begin_ns, from.time_ns),
                       std::min(next->window.end_ns, to.time_ns)};
  }
  // For so long, a goroutine can run without being seen.
  const int64_t unseen_run_ns = std::max(sample_period_ns_, usual_period_ns) + sample_delay_ns;
  GoroutineMoment later = to;
  for (auto interval = result.rbegin(); interval != result.rend(); ++interval) {
    const bool is_next = later.time_ns - interval->window.end_ns <= unseen_run_ns;
    if (interval->state == ThreadState::runnable && interval->tid == 0 && is_next) interval->tid = later.tid;
    later = {interval->window.begin_ns, interval->state == ThreadState::running ? interval->tid : 0};
  }
  const TimeWindow unseen = {from.time_ns, std::min(later.time_ns, from.has_left_by_ns)};
  if (from.tid != 0 && unseen.length_ns() > 0 && later.time_ns - from.time_ns <= unseen_run_ns &&
      (!result.empty() || from.tid == to.tid))
    result.insert(result.begin(), {unseen, ThreadState::running, from.tid});
  return result;
}

}  // namespace weft::analysis
