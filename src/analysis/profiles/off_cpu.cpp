#include "analysis/profiles/off_cpu.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/profiles/span_scope.hpp"
#include "analysis/read_through.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/error.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {

OffCpuProfiler::OffCpuProfiler(Symbolizer& symbolizer, const StackRequest& request)
    : counter_(symbolizer, Profile::Subject::off_cpu, request),
      stacks_(symbolizer),
      grouping_(request.grouping) {}

void OffCpuProfiler::add(const Interval& interval, int64_t ns) {
  const bool is_runnable = interval.state == State::runnable;
  if ((!is_runnable && interval.state != State::blocked) || interval.is_unborn || ns <= 0) return;
  StackCounter::Node node =
      grouping_ == Grouping::thread ? counter_.thread_named(interval.thread->comm) : StackCounter::root;
  if (const StackId stack = stacks_.add(interval.stack); stack != no_stack) {
    const auto [entry, is_new] = nodes_.try_emplace(uint64_t{node} << 32 | stack);
    if (is_new) {
      const NamedStack& named = stacks_.named(stack);
      entry->second = counter_.below(node, Stack{named.user, named.is_user_cut}, Stack{named.kernel});
    }
    node = entry->second;
  } else if (!is_runnable) {
    node = counter_.below(node, interval.syscall == no_syscall
                                    ? "[blocked]"
                                    : fmt::format("[blocked in {}]", syscall_name(interval.syscall)));
  }
  if (is_runnable) node = counter_.below(node, "[runnable]");
  const bool continues_wait = is_runnable && last_wait_ == std::pair(interval.thread->tid, interval.begin_ns);
  continues_wait ? counter_.add_weight(node, ns) : counter_.count(node, ns);
  last_wait_ = {interval.thread->tid, interval.end_ns};
}

Profile profile_off_cpu(Reader& reader, Symbolizer& symbolizer, const StackRequest& request) {
  OffCpuProfiler profiler(symbolizer, request);
  SpanScope scope(reader, request.spans, true);
  const reader::Selection selection = reader::selection_of(reader);
  Schedule schedule(reader, [&](const Interval& interval) {
    const Thread& thread = *interval.thread;
    if (schedule.is_bystander(thread)) return;
    const auto within = [&](int64_t ns) { return std::clamp(ns, selection.begin_ns, selection.end_ns); };
    const int64_t ns = scope.take_overlap(thread.tid, within(interval.begin_ns), within(interval.end_ns));
    const auto is_this_thread = [&](int64_t pid) { return pid == thread.tid || pid == thread.pid; };
    if (selection.pids.empty() || std::ranges::any_of(selection.pids, is_this_thread))
      profiler.add(interval, ns);
  });
  // Read every thread and all times: a thread's wake-ups and switches are other threads' events, and a wait
  // can begin or end outside the range.
  reader.select_pids({});
  reader.select_time(INT64_MIN, INT64_MAX);
  LossTotal lost;
  read_through(
      reader,
      [&](const Event& event) {
        scope.see(event);
        schedule.see(event);
      },
      [&](const Loss& loss) {
        scope.lose(loss);
        schedule.lose(loss);
        if (selection.overlaps(loss.begin_ns, loss.end_ns)) lost.add(loss);
      });
  schedule.finish();
  if (!schedule.has_switches()) {
    throw Error(ENODATA, "the time off the CPU is not known", "the trace has no context switches",
                "record with 'weft record --explain'");
  }
  Profile profile = std::move(profiler).finish();
  profile.lost = lost;
  profile.moved_spans = scope.moved_count();
  return profile;
}

}  // namespace weft::analysis
