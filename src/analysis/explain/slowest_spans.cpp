#include "analysis/explain/slowest_spans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/explain/unfinished_spans.hpp"
#include "analysis/read_through.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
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

struct Candidate {
  Span span;
  bool is_unfinished = false;
  bool is_tail_call = false;
};

bool is_slower(const Candidate& left, const Candidate& right) {
  return std::pair(left.span.duration_ns(), right.span.number) >
         std::pair(right.span.duration_ns(), left.span.number);
}

/// Keeps the slowest of the spans that it is offered.
class Slowest {
 public:
  explicit Slowest(size_t count) : count_(count) {}

  bool would_keep(const Candidate& candidate) const {
    return heap_.size() < count_ || (!heap_.empty() && is_slower(candidate, heap_[0]));
  }
  void offer(const Candidate& candidate) {
    if (!would_keep(candidate)) return;
    heap_.push_back(candidate);
    std::ranges::push_heap(heap_, is_slower);
    if (heap_.size() <= count_) return;
    std::ranges::pop_heap(heap_, is_slower);
    heap_.pop_back();
  }
  /// Slowest first.
  std::vector<Candidate> take() {
    std::ranges::sort(heap_, is_slower);
    return std::move(heap_);
  }

 private:
  size_t count_;
  std::vector<Candidate> heap_;  ///< With the quickest on top.
};

/// By type: the field in which a probe's end says that it stands at a jump into another function.
std::vector<const Field*> find_tail_call_fields(const Reader& reader) {
  std::vector<const Field*> fields;
  for (const EventType* type : reader.event_types())
    fields.push_back(type->name.starts_with("probe:") ? type->find("tail_call") : nullptr);
  return fields;
}

/// Counts the picked spans that are still open, and returns those that may be among the slowest. Of those
/// that end with the same thread or process, the oldest are the longest.
std::vector<OpenSpan> collect_open_spans(const SpanTracker& tracker, const std::vector<bool>& can_end,
                                         size_t top, Explanation& result) {
  std::vector<OpenSpan> spans;
  std::map<std::pair<bool, int64_t>, size_t> counts_by_owner;
  tracker.for_each_open([&](const OpenSpan& open) {
    const Span& span = open.span;
    result.has_spans = true;
    if (!span.is_marked || !can_end[span.kind]) return;
    ++result.kinds[span.kind].unfinished;
    const bool is_bounded = open.open_until_ns != OpenSpan::until_the_end;
    if (++counts_by_owner[{is_bounded, span.is_keyed ? -span.pid : span.tid}] <= top) spans.push_back(open);
  });
  return spans;
}

}  // namespace

Explanation find_slowest_spans(Reader& reader, StackTable& stacks, const ExplainOptions& options) {
  SpanTracker tracker(reader);
  const std::vector<bool> is_picked = pick_kinds(tracker.names(), options.spans);
  std::vector<const EventType*> beginnings;
  std::vector<bool> can_end(is_picked.size());  // Not if the beginnings alone were recorded.
  for (const EventType* type : reader.event_types()) {
    if (tracker.ends(*type)) can_end[tracker.kind_of(*type)] = true;
    if (tracker.begins(*type) && is_picked[tracker.kind_of(*type)]) beginnings.push_back(type);
  }
  std::optional<reader::EventFilter> filter;
  if (!options.filter.empty()) filter.emplace(options.filter, beginnings, reader.event_types().size(), true);

  Explanation result;
  for (const std::string& name : tracker.names()) result.kinds.push_back({name});
  if (beginnings.empty()) return result;
  Slowest slowest(options.top), slowest_cut(options.top);
  const std::vector<const Field*> tail_call_fields = find_tail_call_fields(reader);
  bool is_at_end = false;
  tracker.on_cut = [&](const Span& span) {
    result.has_spans = true;
    if (!span.is_marked || !can_end[span.kind]) return;
    ++result.kinds[span.kind].unfinished;
    // An end cuts off only a span that began among lost events, so its own end may have been lost at once.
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
    const Field* const tail_call = tail_call_fields[type.index];
    const bool is_tail_call = tail_call != nullptr && event.value(*tail_call).bits() != 0;
    SpanKind& kind = result.kinds[span->kind];
    kind.durations.add(span->duration_ns());
    kind.tail_calls += is_tail_call ? 1 : 0;
    kind.crosses_threads |= span->tid != span->end_tid;
    slowest.offer({.span = *span, .is_tail_call = is_tail_call});
  };
  // Followers, unlike a callback, spare the reader the other events. It keeps them, so they must expire.
  auto follower = std::make_shared<Callback<Event>>(on_event);
  std::set<std::string_view> followed;
  for (const EventType* type : reader.event_types()) {
    if (tracker.begins(*type) || tracker.ends(*type) || tracker.resumes(*type)) followed.insert(type->name);
  }
  for (const std::string_view events : followed) {
    reader.follow(events, [weak = std::weak_ptr(follower)](const Event& event) {
      if (const auto current = weak.lock()) (*current)(event);
    });
  }
  read_through(reader, {}, [&](const Loss& loss) { tracker.lose(loss); });
  follower.reset();

  std::vector<OpenSpan> unfinished = collect_open_spans(tracker, can_end, options.top, result);
  for (Candidate& cut : slowest_cut.take()) {
    cut.span.end_tid = cut.span.tid;
    if (slowest.would_keep(cut)) unfinished.push_back({cut.span, cut.span.end_ns});
  }
  find_least_durations(reader, stacks, result.kinds, unfinished);
  for (const OpenSpan& open : unfinished) slowest.offer({.span = open.span, .is_unfinished = true});

  result.unpaired = tracker.unpaired_count();
  for (const SpanKind& kind : result.kinds) result.unfinished += kind.unfinished;
  for (const auto& [span, is_unfinished, is_tail_call] : slowest.take()) {
    result.spans.push_back({.name = tracker.names()[span.kind],
                            .span = span,
                            .is_unfinished = is_unfinished,
                            .is_tail_call = is_tail_call});
  }
  return result;
}

}  // namespace weft::analysis
