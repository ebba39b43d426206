#include "analysis/timelines/survey.hpp"

#include "analysis/profiles/event_profiler.hpp"
#include "analysis/profiles/off_cpu.hpp"
#include "analysis/profiles/span_scope.hpp"
#include "analysis/read_through.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

/// Adds the other threads that the parts name. One that accounts for less than `least_ns`, or is one of many,
/// would crowd the timeline.
void add_other_threads(const std::vector<Part>& parts, int64_t least_ns, std::vector<int64_t>& tids) {
  const auto add = [&](int64_t tid) {
    if (std::ranges::find(tids, tid) == tids.end()) tids.push_back(tid);
  };
  for (const Part& part : parts) {
    if (part.process && part.ns >= least_ns) add(part.process->pid);
    if (!part.other || part.ns < least_ns || part.is_cpu_shared) continue;
    if (part.queue_length != 0) add(part.queued_behind.tid);
    add(part.other->tid);
    add_other_threads(part.meanwhile, least_ns, tids);
  }
}

void place_timelines(Survey& result, const Explanation& explanation) {
  for (const ExplainedSpan& explained : explanation.spans) {
    std::vector<int64_t> tids = {explained.thread.tid};
    if (explained.begin_tid != explained.thread.tid) tids.push_back(explained.begin_tid);
    add_other_threads(explained.parts, explained.duration_ns() / 20, tids);
    result.timelines.emplace_back(explained.begin_ns, explained.end_ns, std::move(tids));
    // Its bar needs a lane, even if the thread has no other event, or another process's has the same id.
    if (explained.is_unfinished || !explained.processes.empty() || !explained.is_keyed)
      result.timelines.back().add_lane(Thread::of(explained.thread));
  }
  for (const SlowWakeup& wakeup : result.wakeups) {
    const auto& [ns, woken_ns, cpu] = wakeup.latency;
    result.timelines.emplace_back(woken_ns, woken_ns + ns, std::vector{wakeup.thread.tid}, cpu);
  }
}

/// Gives the next lanes to the threads that had the CPU, and to the waker.
void involve_other_threads(const SlowWakeup& wakeup, Timeline& timeline) {
  for (const Part& part : wakeup.parts) {
    if (part.other && part.ns >= wakeup.latency.ns / 20) timeline.involve(part.other->tid);
  }
  if (wakeup.waker_tid != 0) timeline.involve(wakeup.waker_tid);
}

void name_other_threads(const std::vector<Part>& parts, const std::function<void(const ThreadInfo&)>& name) {
  for (const Part& part : parts) {
    if (part.other) name(*part.other);
    if (part.queue_length != 0) name(part.queued_behind);
    name_other_threads(part.meanwhile, name);
  }
}

/// A thread has the explanation's name for it, or else its last.
void name_threads(Survey& result, const Explanation& explanation, const Schedule& schedule) {
  const auto name = [&](const ThreadInfo& thread) { result.names.offer(thread); };
  const auto name_by_last = [&](const ThreadInfo& thread) {
    if (const Thread* const last = schedule.thread(thread.tid)) name(*last);
    name(thread);
  };
  for (const ThreadTimes& times : explanation.threads) name(times.thread);
  for (const ExplainedSpan& explained : explanation.spans) {
    name(explained.thread);
    name_other_threads(explained.parts, name);
  }
  for (const ExplainedSpan& explained : explanation.spans) name_by_last({.tid = explained.begin_tid});
  for (const SlowWakeup& wakeup : result.wakeups) name_other_threads(wakeup.parts, name_by_last);
  for (const Timeline& timeline : result.timelines) timeline.for_each_thread(name_by_last);
}

}  // namespace

Survey survey(Reader& reader, Symbolizer& symbolizer, StackTable& stacks, const Explanation& explanation,
              const ExplainOptions& options, TimelineFiller::Describe describe) {
  Survey result;
  result.wakeups = slowest_wakeups(explanation, options.top);
  place_timelines(result, explanation);
  TimelineFiller filler(reader, stacks, result.timelines, options.between, std::move(describe));
  WakeupFiller wakeups(result.wakeups);
  EventProfiler samples(reader, symbolizer, {});
  EventProfiler events(reader, symbolizer, {.events = {"*"}, .grouping = Grouping::event});
  OffCpuProfiler off_cpu(symbolizer, {.grouping = Grouping::thread});
  OffCpuProfiler off_cpu_in_spans(symbolizer, {});
  const bool has_scopes =
      explanation.has_switches && std::ranges::any_of(reader.event_types(), [](const EventType* type) {
        const model::Meaning& meaning = model::meaning_of(*type);
        return meaning.role == model::Role::span_begin && meaning.span.pairing != model::Pairing::key;
      });
  SpanScope scope(reader, has_scopes ? std::vector<std::string>{"*"} : std::vector<std::string>(), true);
  Schedule schedule(reader, [&](const Interval& interval) {
    if (const SlowWakeup* const wakeup = wakeups.add(interval, schedule))
      involve_other_threads(*wakeup,
                            result.timelines[explanation.spans.size() + (wakeup - result.wakeups.data())]);
    filler.add(interval, schedule);
    if (schedule.is_bystander(*interval.thread)) return;
    off_cpu.add(interval, interval.end_ns - interval.begin_ns);
    if (has_scopes)
      off_cpu_in_spans.add(interval,
                           scope.take_overlap(interval.thread->tid, interval.begin_ns, interval.end_ns));
  });

  struct TypeCount {
    bool is_sample, is_stack_copy;
    uint64_t count = 0;
  };
  std::vector<TypeCount> type_counts;
  for (const EventType* type : reader.event_types()) {
    const model::Meaning& meaning = model::meaning_of(*type);
    type_counts.push_back({meaning.role == model::Role::sample, meaning.is_stack_copy});
  }
  std::optional<int64_t> first_ns;
  read_through(
      reader,
      [&](const Event& event) {
        TypeCount& type_count = type_counts[event.type().index];
        ++type_count.count;
        // The stacks of the scheduler's events are in the off-CPU profile.
        if (!type_count.is_stack_copy) (type_count.is_sample ? samples : events).add(event);
        if (!event.type().has_time) return;
        result.last_ns = event.time_ns();
        if (!first_ns) first_ns = event.time_ns();
        filler.see(event, schedule);
        wakeups.see(event);
        scope.see(event);
        schedule.see(event);
      },
      [&](const Loss& loss) {
        filler.lose(loss);
        scope.lose(loss);
        schedule.lose(loss);
      });
  schedule.finish();
  for (Timeline& timeline : result.timelines) timeline.finish(schedule);
  name_threads(result, explanation, schedule);

  result.first_ns = first_ns.value_or(0);
  for (const EventType* type : reader.event_types()) {
    if (type_counts[type->index].count != 0) result.counts[type->name] += type_counts[type->index].count;
  }
  result.samples = std::move(samples).finish();
  result.events = std::move(events).finish();
  result.off_cpu = std::move(off_cpu).finish();
  result.off_cpu_in_spans = std::move(off_cpu_in_spans).finish();
  return result;
}

}  // namespace weft::analysis
