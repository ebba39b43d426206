#include "analysis/timelines/timeline_filler.hpp"

#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_open_spans = 100'000;

/// Empty for what the threads' states and arrows show already.
std::optional<Lane::MarkKind> mark_kind_of(const EventType& type) {
  const model::Meaning& meaning = model::meaning_of(type);
  if (meaning.role == model::Role::sample) return Lane::sample;
  if (meaning.is_stack_copy || meaning.is_switch() || meaning.is_wake() ||
      meaning.role == model::Role::thread_idle)
    return std::nullopt;
  return meaning.is_kernel ? Lane::kernel : Lane::program;
}

}  // namespace

TimelineFiller::TimelineFiller(const Reader& reader, StackTable& stacks, std::vector<Timeline>& timelines,
                               const std::optional<EventPair>& between, Describe describe)
    : stacks_(stacks), timelines_(timelines), describe_(std::move(describe)), tracker_(reader, between) {
  for (const EventType* type : reader.event_types()) mark_kinds_.push_back(mark_kind_of(*type));
}

void TimelineFiller::advance(int64_t time_ns) {
  current_.clear();
  current_until_ns_ = INT64_MAX;
  for (Timeline& timeline : timelines_) {
    if (timeline.begin_ns() > time_ns) {
      current_until_ns_ = std::min(current_until_ns_, timeline.begin_ns() - 1);
      continue;
    }
    latest_end_ns_ = std::max(latest_end_ns_, timeline.end_ns());
    if (timeline.end_ns() < time_ns) continue;
    current_.push_back(&timeline);
    current_until_ns_ = std::min(current_until_ns_, timeline.end_ns());
  }
}

void TimelineFiller::see(const Event& event, const Schedule& schedule) {
  if (event.time_ns() > current_until_ns_) advance(event.time_ns());
  if (tracker_.begins(event.type())) return begin_span(event);
  if (const Span* const span = tracker_.see_other(event)) return end_span(*span, event);
  if (current_.empty()) return;
  if (const auto kind = mark_kinds_[event.type().index]) add_mark(event, *kind, schedule);
}

void TimelineFiller::begin_span(const Event& event) {
  const Span& span = tracker_.begin(event);
  if (current_.empty() || open_spans_.size() == max_open_spans) return;
  open_spans_[span.number] = describe_(tracker_.names()[span.kind], event, no_syscall);
}

void TimelineFiller::end_span(const Span& span, const Event& event) {
  if (span.begin_ns > latest_end_ns_) return;
  const auto opened = open_spans_.extract(span.number);
  const auto make = [&] {
    std::string text = opened ? opened.mapped() : tracker_.names()[span.kind];
    const Field* const tail_call = tracker_.meaning_of(event.type()).tail_call;
    if (tail_call != nullptr && event.value(*tail_call).bits() != 0) text += " (up to a tail call)";
    return Lane::Scope{span.begin_ns, span.end_ns, std::move(text), span.tid, span.end_tid};
  };
  for (Timeline& timeline : timelines_) {
    if (!timeline.overlaps(span.begin_ns, span.end_ns)) continue;
    // A request is drawn on its server's thread, so one that passes between processes shows on each of them.
    if ((span.is_keyed && !model::meaning_of(event.type()).is_of_request()) || span.tid != span.end_tid) {
      timeline.cross_thread_spans().offer(span.duration_ns(), make);
    } else if (Lane* const lane = timeline.lane_of(event)) {
      lane->scopes.offer(span.duration_ns(), make);
    }
  }
}

void TimelineFiller::add_mark(const Event& event, Lane::MarkKind kind, const Schedule& schedule) {
  for (Timeline* timeline : current_) {
    Lane* const lane = timeline->lane_of(event);
    if (lane == nullptr) continue;
    lane->marks[kind].offer([&] {
      stack_.assign(event);
      return Lane::Mark{
          event.time_ns(), &event.type(),
          kind == Lane::sample ? "" : describe_(event.name(), event, schedule.syscall_of(event)),
          stacks_.add(&stack_)};
    });
  }
}

void TimelineFiller::add(const Interval& interval, const Schedule& schedule) {
  if (interval.begin_ns > latest_end_ns_) return;
  for (Timeline& timeline : timelines_) {
    if (timeline.overlaps(interval.begin_ns, interval.end_ns)) timeline.add(interval, schedule, stacks_);
  }
}

void TimelineFiller::lose(const Loss& loss) {
  tracker_.lose(loss);
  for (Timeline& timeline : timelines_) {
    if (timeline.overlaps(loss.begin_ns, loss.end_ns)) timeline.add(loss);
  }
}

}  // namespace weft::analysis
