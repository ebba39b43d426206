#include "analysis/explain/slowest_spans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/explain/counted_spans.hpp"
#include "analysis/explain/span_filter.hpp"
#include "analysis/explain/unfinished_spans.hpp"
#include "analysis/kept_detail.hpp"
#include "analysis/read_through.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

void check_span_patterns(const std::vector<std::string>& names, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return event_matches(pattern, name); }))
      continue;
    const std::string problem = fmt::format("no kind of span matches '{}'", pattern);
    if (names.empty()) throw Error(ENOENT, problem, "the trace has no spans", "leave out --span");
    const std::string suggestion = suggest_names(pattern, names);
    throw Error(ENOENT, problem, {},
                !suggestion.empty() ? suggestion
                                    : fmt::format("'weft explain' without --span lists the kinds; to pick "
                                                  "requests by name, give --filter 'request ~ \"{}\"'",
                                                  pattern));
  }
}

bool is_slower(const SlowSpan& left, const SlowSpan& right) {
  return std::pair(left.span.duration_ns(), right.span.number) >
         std::pair(right.span.duration_ns(), left.span.number);
}

/// Keeps the slowest of the spans that it is offered.
class SlowestHeap {
 public:
  explicit SlowestHeap(size_t count, SpanTest test = {}) : count_(count), test_(std::move(test)) {}

  bool would_keep(const SlowSpan& candidate) const {
    return (heap_.size() < count_ || (!heap_.empty() && is_slower(candidate, heap_[0]))) &&
           (!test_ || test_(candidate.span));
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
  SpanTest test_;
  std::vector<SlowSpan> heap_;  ///< With the quickest on top.
};

/// A span's `is_marked` says whether the options pick it, and its `slot` is its trace.
///
/// A trace that was recorded with --keep-slower-than has only some of its spans. The statistics then come
/// from the recorder's counts, and only the slow spans that have their detail are explained.
class SlowestFinder {
 public:
  SlowestFinder(Reader& reader, const ExplainOptions& options, const SpanTest& may_explain)
      : reader_(reader),
        options_(options),
        tracker_(reader, options.between),
        kept_(read_kept_detail(reader)),
        counted_(options.between ? CountedSpans() : read_counted_spans(reader)),
        slowest_(options.top, may_explain),
        slowest_cut_(options.top) {
    // A converted trace does not declare the events of a kind that had no slow span.
    for (const auto& [name, kind] : counted_.kinds) tracker_.kind_named(name);
    if (!options.between && ProcessTree::is_recorded(reader))
      command_kind_ = tracker_.kind_named(ProcessTree::span_name);
    if (!tracker_.takes_names_from_fields()) check_span_patterns(tracker_.names(), options.spans);
    for (const std::string& name : tracker_.names()) add_kind({name});
    learn_event_types();
    take_counts();
    tracker_.on_cut = [this](const Span& span) { see_cut(span); };
  }

  SlowestSpans find(StackTable& stacks) && {
    if (!beginnings_.empty()) read_spans();
    check_span_patterns(tracker_.names(), options_.spans);
    std::vector<OpenSpan> unfinished = collect_open_spans();
    for (SlowSpan& cut : slowest_cut_.take()) {
      cut.span.end_tid = cut.span.tid;
      if (slowest_.would_keep(cut)) unfinished.push_back({cut.span, cut.span.end_ns});
    }
    if (!unfinished.empty()) find_least_durations(reader_, stacks, result_.kinds, unfinished);
    for (const OpenSpan& open : unfinished) slowest_.offer({.span = open.span, .is_unfinished = true});
    add_command();
    for (KindTotals& kind : result_.kinds) {
      if (!kind.is_partial && !counted_.kinds.contains(kind.name))
        kind.longest_typical_ns = 2 * std::min(kind.durations.percentile_ns(50), INT64_MAX / 2);
    }
    result_.unpaired += unpaired_count_;
    result_.spans = slowest_.take();
    return std::move(result_);
  }

 private:
  void add_kind(KindTotals kind) {
    is_picked_.push_back(options_.spans.empty() ||
                         std::ranges::any_of(options_.spans, [&](const std::string& pattern) {
                           return event_matches(pattern, kind.name);
                         }));
    result_.kinds.push_back(std::move(kind));
  }

  /// For the first span that has taken its name from a field.
  void add_kind_of(const Span& span) {
    const KindTotals& family = result_.kinds[span.family];
    add_kind({.name = tracker_.names()[span.kind],
              .has_frame = family.has_frame,
              .has_end_event = family.has_end_event,
              .is_partial = family.is_partial});
  }

  /// A command is a span if the trace has no others, or if it is asked for by name.
  void add_command() {
    if (!command_kind_ || !is_picked_[*command_kind_] || filter_ ||
        (result_.has_spans && options_.spans.empty()))
      return;
    result_.command = ProcessTree::read(reader_);
    if (!result_.command) return;
    const ProcessTree::Node& root = result_.command->nodes[0];
    const int64_t pid = root.times.process.pid;
    const Span span = {.kind = static_cast<uint32_t>(*command_kind_),
                       .begin_ns = root.times.begin_ns,
                       .end_ns = root.times.end_ns,
                       .pid = pid,
                       .tid = pid,
                       .end_tid = pid,
                       .number = UINT64_MAX};
    KindTotals& kind = result_.kinds[span.kind];
    root.has_ended ? kind.durations.add(span.duration_ns()) : void(++kind.unfinished);
    unpaired_count_ += root.has_ended ? 0 : 1;
    result_.has_spans = true;
    slowest_.offer({.span = span, .is_unfinished = !root.has_ended, .is_command = true});
  }

  void learn_event_types() {
    for (const EventType* type : reader_.event_types()) {
      if (tracker_.begins(*type) || tracker_.ends(*type) || tracker_.resumes(*type))
        span_events_.insert(type->name);
      // Of any two events, the first need not be followed by the second.
      if (tracker_.ends(*type)) result_.kinds[tracker_.kind_of(*type)].has_end_event = !options_.between;
      if (!tracker_.begins(*type)) continue;
      KindTotals& kind = result_.kinds[tracker_.kind_of(*type)];
      kind.probed_function = tracker_.meaning_of(*type).function;
      kind.has_frame = tracker_.meaning_of(*type).has_frame;
      kind.is_request = !options_.between && model::meaning_of(*type).is_of_request();
      kind.is_partial |= kept_[type->trace].threshold_ns &&
                         (!options_.filter.empty() || !counted_.kinds.contains(kind.name));
      if (is_picked_[tracker_.kind_of(*type)] || tracker_.meaning_of(*type).name_field != nullptr)
        beginnings_.push_back(type);
    }
    if (!options_.filter.empty()) make_filter();
  }

  void make_filter() {
    std::set<size_t> kinds;
    for (const EventType* type : beginnings_) kinds.insert(tracker_.kind_of(*type));
    std::vector<const EventType*> types = beginnings_;
    for (const EventType* type : reader_.event_types()) {
      if (tracker_.ends(*type) && !tracker_.begins(*type) && kinds.contains(tracker_.kind_of(*type)))
        types.push_back(type);
    }
    filter_.emplace(options_.filter, types, reader_.event_types().size());
  }

  bool is_chosen(const Span& span, const Event* end) {
    return span.is_marked && (!filter_ || filter_->matches(span, end));
  }

  void take_counts() {
    result_.threshold_ns = threshold_ns_of(reader_);
    for (const KeptDetail& kept : kept_) result_.omitted += kept.omitted_events;
    if (counted_.kinds.empty()) return;
    result_.has_spans = true;
    result_.counted_begin_ns = counted_.begin_ns;
    result_.counted_end_ns = counted_.end_ns;
    result_.is_counted_range = counted_.is_range;
    for (size_t index = 0; index < result_.kinds.size(); ++index) {
      KindTotals& kind = result_.kinds[index];
      const auto found = counted_.kinds.find(kind.name);
      if (found == counted_.kinds.end()) continue;
      const CountedKind& counted = found->second;
      // Only fast spans are sure to have their samples.
      const int64_t median_ns = counted.durations.percentile_ns(50), threshold_ns = *result_.threshold_ns;
      if (median_ns <= threshold_ns)
        kind.longest_typical_ns = median_ns + std::min(median_ns, threshold_ns - median_ns);
      result_.unpaired += counted.unpaired + counted.unfinished;
      if (!is_picked_[index] || filter_) continue;
      kind.durations = counted.durations;
      kind.over_time = counted.over_time;
      for (const auto& [name, durations] : counted.by_request_name)
        kind.durations_of_name(kind.request_names.number_of(name)).add(durations);
      kind.slow = counted.slow;
      kind.tail_calls = counted.tail_calls;
      kind.unfinished = kind.has_end_event || counted.durations.count() != 0 ? counted.unfinished : 0;
    }
  }

  void read_spans() {
    // Subscribing lets the reader skip all other events. A subscription cannot be removed, so these callbacks
    // hold weak pointers.
    const auto follower = std::make_shared<Callback<Event>>([this](const Event& event) { see(event); });
    for (const std::string& name : span_events_) {
      // A name without a system is also a pattern, which can match other events.
      const bool is_pattern = name.find(':') == std::string::npos;
      reader_.follow(name, [weak = std::weak_ptr(follower), is_pattern, name](const Event& event) {
        if (is_pattern && event.name() != name) return;
        if (const auto current = weak.lock()) (*current)(event);
      });
    }
    read_through(reader_, {}, [this](const Loss& loss) { tracker_.lose(loss); });
  }

  bool is_counted(size_t trace) const { return kept_[trace].threshold_ns.has_value(); }
  /// For a span of such a trace. The recorder keeps everything around the end of each span that it picks.
  bool has_detail(const Span& span) const {
    const KeptDetail& kept = kept_[span.slot];
    return span.duration_ns() > kept.threshold_ns &&
           !(kept.is_marked && kept.stretches.contains(span.end_ns));
  }

  void see(const Event& event) {
    const EventType& type = event.type();
    if (tracker_.begins(type)) {
      Span& span = tracker_.begin(event);
      if (span.kind == result_.kinds.size()) add_kind_of(span);
      span.is_marked =
          (is_picked_[span.kind] || is_picked_[span.family]) && (!filter_ || filter_->may_match(span, event));
      span.slot = type.trace;
      if (span.is_marked && result_.kinds[span.kind].is_request) name_request(span, event);
      unpaired_count_ += is_counted(type.trace) ? 0 : 1;
      return;
    }
    is_at_end_ = tracker_.ends(type);
    const Span* const span = tracker_.see_other(event);
    if (std::exchange(is_at_end_, false) && span == nullptr && !is_counted(type.trace) &&
        !tracker_.cuts(event))
      ++unpaired_count_;
    if (span != nullptr) see_end(*span, event);
  }

  void name_request(Span& span, const Event& event) {
    const model::RequestMeaning& fields = model::meaning_of(event.type()).request;
    span.request_key = static_cast<uint32_t>(event.value(*fields.key).bits());
    if (const Value name = event.value(*fields.name); name.kind() == Kind::string && !name.text().empty())
      span.name_number = result_.kinds[span.kind].request_names.number_of(name.text());
  }

  void see_end(const Span& span, const Event& event) {
    result_.has_spans = true;
    unpaired_count_ -= is_counted(span.slot) ? 0 : 1;
    if (!is_chosen(span, &event)) return;
    KindTotals& kind = result_.kinds[span.kind];
    kind.crosses_threads |= span.tid != span.end_tid;
    if (is_counted(span.slot) && !has_detail(span)) return;

    const Field* const tail_call = tracker_.meaning_of(event.type()).tail_call;
    const bool is_tail_call = tail_call != nullptr && event.value(*tail_call).bits() != 0;
    slowest_.offer({.span = span, .is_tail_call = is_tail_call});
    if (is_counted(span.slot)) {
      ++kind.kept;
      if (!kind.is_partial) return;
      ++kind.slow;
    }
    kind.durations.add(span.duration_ns());
    kind.over_time.add(span.end_ns, span.duration_ns());
    if (span.name_number != Span::no_name) kind.durations_of_name(span.name_number).add(span.duration_ns());
    kind.tail_calls += is_tail_call ? 1 : 0;
  }

  /// Counts an unfinished span, unless the recorder has. Returns whether it may be explained.
  bool take_unfinished(const Span& span, bool is_kept) {
    result_.has_spans = true;
    KindTotals& kind = result_.kinds[span.kind];
    if (!is_chosen(span, nullptr) || (is_counted(span.slot) ? !is_kept : !kind.has_end_event)) return false;
    kind.unfinished += !is_counted(span.slot) || kind.is_partial ? 1 : 0;
    return true;
  }

  void see_cut(const Span& span) {
    // A span that is cut off by another span's end began during a loss. Its own end may have been lost right
    // after it began, so it has no minimum duration.
    if (take_unfinished(span, is_counted(span.slot) && has_detail(span)) && !is_at_end_ &&
        span.duration_ns() > 0)
      slowest_cut_.offer({span});
  }

  /// Returns the picked spans that are still open and may be among the slowest. The open spans of one thread
  /// or process all last until it ends, so only its oldest need be looked at.
  std::vector<OpenSpan> collect_open_spans() {
    std::vector<OpenSpan> spans;
    std::map<std::pair<bool, int64_t>, size_t> counts_by_owner;
    tracker_.for_each_open([&](const OpenSpan& open) {
      const Span& span = open.span;
      // What shows that a span was abandoned may have been omitted, so only the recorder knows which are
      // open.
      const auto counted = counted_.kinds.find(result_.kinds[span.kind].name);
      if (!take_unfinished(span, counted != counted_.kinds.end() &&
                                     counted->second.open.contains({span.slot, span.begin_ns})))
        return;
      const bool is_bounded = open.is_doubtful || open.open_until_ns != OpenSpan::until_the_end;
      // Calls in goroutines last for different times, as a panic may have left any.
      constexpr size_t most_go_calls = 256;
      const size_t most = is_call_in_goroutine(span, result_.kinds[span.kind])
                              ? std::max<size_t>(options_.top, most_go_calls)
                              : options_.top;
      if (++counts_by_owner[{is_bounded, span.is_keyed ? -span.pid : span.tid}] <= most)
        spans.push_back(open);
    });
    return spans;
  }

  Reader& reader_;
  const ExplainOptions& options_;
  SpanTracker tracker_;
  std::vector<KeptDetail> kept_;  ///< By trace.
  CountedSpans counted_;
  std::vector<bool> is_picked_;               ///< By kind.
  std::vector<const EventType*> beginnings_;  ///< Of the picked kinds.
  std::optional<size_t> command_kind_;
  std::set<std::string> span_events_;
  std::optional<SpanFilter> filter_;
  SlowestHeap slowest_, slowest_cut_;
  bool is_at_end_ = false;
  uint64_t unpaired_count_ = 0;
  SlowestSpans result_;
};

}  // namespace

SlowestSpans find_slowest_spans(Reader& reader, StackTable& stacks, const ExplainOptions& options,
                                const SpanTest& may_explain) {
  return SlowestFinder(reader, options, may_explain).find(stacks);
}

}  // namespace weft::analysis
