#include "analysis/profiles/off_cpu.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/profiles/span_scope.hpp"
#include "analysis/read_through.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/error.hpp"

namespace weft::analysis {

OffCpuProfiler::OffCpuProfiler(Symbolizer& symbolizer, const StackRequest& request)
    : counter_(symbolizer, Profile::Subject::off_cpu, request.reach),
      stacks_(symbolizer),
      grouping_(request.grouping) {}

void OffCpuProfiler::add(const Interval& interval, int64_t ns) {
  const bool is_runnable = interval.state == State::runnable;
  if ((!is_runnable && interval.state != State::blocked) || interval.is_unborn || ns <= 0) return;
  StackCounter::Place place =
      grouping_ == Grouping::thread ? counter_.thread_named(interval.thread->comm) : StackCounter::root;
  if (const StackId stack = stacks_.add(interval.stack); stack != no_stack) {
    const auto [entry, is_new] = places_.try_emplace(uint64_t{place} << 32 | stack);
    if (is_new) {
      const NamedStack& named = stacks_.named(stack);
      entry->second = counter_.below(place, Stack{named.user, named.is_user_cut}, Stack{named.kernel});
    }
    place = entry->second;
  } else if (!is_runnable) {
    place = counter_.below(place, interval.syscall == no_syscall
                                      ? "[blocked]"
                                      : fmt::format("[blocked in {}]", syscall_name(interval.syscall)));
  }
  if (is_runnable) place = counter_.below(place, "[runnable]");
  const bool goes_on = is_runnable && last_wait_ == std::pair(interval.thread->tid, interval.begin_ns);
  goes_on ? counter_.weigh(place, ns) : counter_.count(place, ns);
  last_wait_ = {interval.thread->tid, interval.end_ns};
}

Profile profile_off_cpu(Reader& reader, Symbolizer& symbolizer, const StackRequest& request,
                        const Callback<Loss>& on_loss) {
  OffCpuProfiler profiler(symbolizer, request);
  SpanScope scope(reader, request.spans, true);
  Schedule schedule(reader, [&](const Interval& interval) {
    const Thread& thread = *interval.thread;
    if (schedule.is_bystander(thread)) return;
    const auto within = [&](int64_t ns) { return std::clamp(ns, request.begin_ns, request.end_ns); };
    const int64_t ns = scope.take_overlap(thread.tid, within(interval.begin_ns), within(interval.end_ns));
    const auto is_its = [&](int64_t pid) { return pid == thread.tid || pid == thread.pid; };
    if (request.pids.empty() || std::ranges::any_of(request.pids, is_its)) profiler.add(interval, ns);
  });
  // A thread is woken and put on a CPU in the events of others.
  reader.select_pids({});
  reader.select_time(INT64_MIN, INT64_MAX);
  read_through(
      reader,
      [&](const Event& event) {
        scope.see(event);
        schedule.see(event);
      },
      [&](const Loss& loss) {
        scope.lose(loss);
        schedule.lose(loss);
        if (request.overlaps(loss.begin_ns, loss.end_ns)) on_loss(loss);
      });
  schedule.finish();
  if (!schedule.has_switches()) {
    throw Error(ENODATA, "the time off the CPU is not known", "the trace has no context switches",
                "record with 'weft record --explain'");
  }
  Profile profile = std::move(profiler).finish();
  profile.moved_spans = scope.moved_count();
  return profile;
}

}  // namespace weft::analysis
