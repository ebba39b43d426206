#include "analysis/explain/slowest_spans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/explain/unfinished_spans.hpp"
#include "analysis/read_through.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "model/meaning.hpp"
#include "reader/event_filter.hpp"

namespace weft::analysis {
namespace {

std::vector<bool> pick_kinds(const std::vector<std::string>& names,
                             const std::vector<std::string>& patterns) {
  std::vector<bool> is_picked(names.size(), patterns.empty());
  for (const std::string& pattern : patterns) {
    bool fits = false;
    for (size_t kind = 0; kind < names.size(); ++kind) {
      if (event_matches(pattern, names[kind])) is_picked[kind] = fits = true;
    }
    if (fits) continue;
    const std::string suggestion = suggest_names(pattern, names);
    throw Error(ENOENT, fmt::format("no kind of span matches '{}'", pattern),
                names.empty() ? "the trace has no spans" : "",
                suggestion.empty() ? "'weft explain' without --span lists them" : suggestion);
  }
  return is_picked;
}

bool is_slower(const SlowSpan& left, const SlowSpan& right) {
  return std::pair(left.span.duration_ns(), right.span.number) >
         std::pair(right.span.duration_ns(), left.span.number);
}

/// Keeps the slowest of the spans that it is offered.
class SlowestHeap {
 public:
  explicit SlowestHeap(size_t count) : count_(count) {}

  bool would_keep(const SlowSpan& candidate) const {
    return heap_.size() < count_ || (!heap_.empty() && is_slower(candidate, heap_[0]));
  }
  void offer(const SlowSpan& candidate) {
    if (!would_keep(candidate)) return;
    heap_.push_back(candidate);
    std::ranges::push_heap(heap_, is_slower);
    if (heap_.size() <= count_) return;
    std::ranges::pop_heap(heap_, is_slower);
    heap_.pop_back();
  }
  /// Slowest first.
  std::vector<SlowSpan> take() {
    std::ranges::sort(heap_, is_slower);
    return std::move(heap_);
  }

 private:
  size_t count_;
  std::vector<SlowSpan> heap_;  ///< With the quickest on top.
};

/// Counts the picked spans that are still open, and returns those that may be among the slowest. The open
/// spans of one thread or process all last until it ends, so only its oldest need be looked at.
std::vector<OpenSpan> collect_open_spans(const SpanTracker& tracker, size_t top, SlowestSpans& result) {
  std::vector<OpenSpan> spans;
  std::map<std::pair<bool, int64_t>, size_t> counts_by_owner;
  tracker.for_each_open([&](const OpenSpan& open) {
    const Span& span = open.span;
    result.has_spans = true;
    if (!span.is_marked || !result.kinds[span.kind].has_end_event) return;
    ++result.kinds[span.kind].unfinished;
    const bool is_bounded = open.open_until_ns != OpenSpan::until_the_end;
    if (++counts_by_owner[{is_bounded, span.is_keyed ? -span.pid : span.tid}] <= top) spans.push_back(open);
  });
  return spans;
}

}  // namespace

SlowestSpans find_slowest_spans(Reader& reader, StackTable& stacks, const ExplainOptions& options) {
  SpanTracker tracker(reader);
  const std::vector<bool> is_picked = pick_kinds(tracker.names(), options.spans);
  SlowestSpans result;
  for (const std::string& name : tracker.names()) result.kinds.push_back({name});
  std::vector<const EventType*> beginnings;
  std::set<std::string> span_events;
  for (const EventType* type : reader.event_types()) {
    if (tracker.begins(*type) || tracker.ends(*type) || tracker.resumes(*type))
      span_events.insert(type->name);
    if (tracker.ends(*type)) result.kinds[tracker.kind_of(*type)].has_end_event = true;
    if (!tracker.begins(*type)) continue;
    KindTotals& kind = result.kinds[tracker.kind_of(*type)];
    kind.probed_function = model::meaning_of(*type).span.function;
    kind.is_kernel_call = model::meaning_of(*type).span.is_kernel_call;
    if (is_picked[tracker.kind_of(*type)]) beginnings.push_back(type);
  }
  std::optional<reader::EventFilter> filter;
  if (!options.filter.empty()) filter.emplace(options.filter, beginnings, reader.event_types().size(), true);

  if (beginnings.empty()) return result;
  SlowestHeap slowest(options.top), slowest_cut(options.top);
  bool is_at_end = false;
  tracker.on_cut = [&](const Span& span) {
    result.has_spans = true;
    if (!span.is_marked || !result.kinds[span.kind].has_end_event) return;
    ++result.kinds[span.kind].unfinished;
    // A span that is cut off by another span's end began during a loss. Its own end may have been lost right
    // after it began, so it has no minimum duration.
    if (!is_at_end && span.duration_ns() > 0) slowest_cut.offer({span});
  };
  const auto on_event = [&](const Event& event) {
    const EventType& type = event.type();
    if (tracker.begins(type)) {
      tracker.begin(event).is_marked =
          is_picked[tracker.kind_of(type)] && (!filter || filter->matches(event));
      return;
    }
    is_at_end = tracker.ends(type);
    const Span* const span = tracker.see_other(event);
    is_at_end = false;
    result.has_spans |= span != nullptr;
    if (span == nullptr || !span->is_marked) return;
    const Field* const tail_call = model::meaning_of(type).span.tail_call;
    const bool is_tail_call = tail_call != nullptr && event.value(*tail_call).bits() != 0;
    KindTotals& kind = result.kinds[span->kind];
    kind.durations.add(span->duration_ns());
    kind.tail_calls += is_tail_call ? 1 : 0;
    kind.crosses_threads |= span->tid != span->end_tid;
    slowest.offer({.span = *span, .is_tail_call = is_tail_call});
  };
  // Subscribing lets the reader skip all other events. A subscription cannot be removed, so these callbacks
  // hold weak pointers.
  auto follower = std::make_shared<Callback<Event>>(on_event);
  for (const std::string& name : span_events) {
    // A name without a system is also a pattern, which can match other events.
    const bool is_pattern = name.find(':') == std::string::npos;
    reader.follow(name, [weak = std::weak_ptr(follower), is_pattern, name](const Event& event) {
      if (is_pattern && event.name() != name) return;
      if (const auto current = weak.lock()) (*current)(event);
    });
  }
  read_through(reader, {}, [&](const Loss& loss) { tracker.lose(loss); });
  follower.reset();

  std::vector<OpenSpan> unfinished = collect_open_spans(tracker, options.top, result);
  for (SlowSpan& cut : slowest_cut.take()) {
    cut.span.end_tid = cut.span.tid;
    if (slowest.would_keep(cut)) unfinished.push_back({cut.span, cut.span.end_ns});
  }
  find_least_durations(reader, stacks, result.kinds, unfinished);
  for (const OpenSpan& open : unfinished) slowest.offer({.span = open.span, .is_unfinished = true});

  result.unpaired = tracker.unpaired_count();
  result.spans = slowest.take();
  return result;
}

}  // namespace weft::analysis
