// The second pass over a trace, which knows from the first which spans to explain.

#include "analysis/explain/explanation.hpp"

#include <deque>
#include <utility>

#include "analysis/crashes/crash.hpp"
#include "analysis/explain/breakdown.hpp"
#include "analysis/explain/call_stacks.hpp"
#include "analysis/explain/divided_spans.hpp"
#include "analysis/explain/final_names.hpp"
#include "analysis/explain/notes.hpp"
#include "analysis/explain/thread_times.hpp"
#include "analysis/read_through.hpp"
#include "analysis/requests/awaits.hpp"
#include "analysis/same_process.hpp"
#include "analysis/schedule/coverage.hpp"
#include "analysis/spans/span_fields.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "base/error.hpp"
#include "model/meaning.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

/// At most this many samples of typical spans are counted, which bounds the stacks that are kept.
constexpr uint64_t max_typical_samples = 20'000;
constexpr uint64_t fewest_typical_spans = 3;

spans::ScopeId token_of(const Event& event, const model::SpanMeaning& meaning) {
  if (meaning.token == nullptr) return {};
  return {spans::ScopeId::Form::token, event.value(*meaning.token).bits()};
}

/// Whether the beginning is in a goroutine or a coroutine, or in a fibre that has moved to another thread.
bool can_be_suspended(const Span& span, const Event& event, const model::SpanMeaning& meaning) {
  if (meaning.pairing == model::Pairing::key) return false;
  return span.is_keyed || span.tid != span.end_tid || span.was_suspended ||
         token_of(event, meaning).is_in_coroutine();
}

class Explainer {
 public:
  Explainer(Reader& reader, StackTable& stacks, SlowestSpans& slowest, const ExplainOptions& options,
            Explanation& result)
      : reader_(reader),
        kinds_(slowest.kinds),
        result_(result),
        tracker_(reader, options.between),
        schedule_(reader, [this](const Interval& interval) { add(interval); }),
        recent_{schedule_, stacks},
        holders_(recent_),
        typical_(kinds_.size()) {
    // The tracker must number the kinds as the first pass did.
    for (const KindTotals& kind : kinds_) tracker_.kind_named(kind.name);
    result.spans.reserve(slowest.spans.size());
    std::map<size_t, DividedSpan> divisions = divide_spans(reader, slowest, stacks);
    for (const auto& [span, is_unfinished, is_tail_call, is_command] : slowest.spans) {
      auto division = divisions.extract(result.spans.size());
      result.spans.push_back({.name = kinds_[span.kind].name,
                              .begin_ns = span.begin_ns,
                              .end_ns = span.end_ns,
                              .begin_tid = span.tid,
                              .end_tid = span.end_tid,
                              .is_keyed = span.is_keyed,
                              .is_unfinished = is_unfinished,
                              .is_tail_call = is_tail_call,
                              .is_request = kinds_[span.kind].is_request,
                              .goroutine = division ? division.mapped().goroutine : 0});
      Target& target = targets_.emplace(span.number, Target{span, &result.spans.back()}).first->second;
      if (division) add_shares(target.division.emplace(std::move(division.mapped().division)));
      if (is_command) describe_command(*slowest.command, result.spans.back());
      typical_[span.kind].longest_ns = kinds_[span.kind].longest_typical_ns;
    }
    next_target_ = targets_.begin();
    std::ranges::sort(unbegun_shares_, std::greater(),
                      [](const Share* share) { return share->breakdown->begin_ns(); });
  }

  void run() {
    const auto on_loss = [this](const Loss& loss) {
      result_.lost += loss.events.value_or(0);
      result_.has_uncounted_losses |= !loss.events;
      tracker_.lose(loss);
      schedule_.lose(loss);
    };
    read_through(reader_, [this](const Event& event) { see(event); }, on_loss);
    schedule_.finish();
    for (auto& [number, target] : targets_) {
      ExplainedSpan& explained = *target.explained;
      if (target.division) {
        explained.parts = parts_of_division(*target.division, explained.duration_ns(),
                                            [this](int64_t tid) { return recorded_thread(tid); });
        if (!explained.processes.empty()) explained.thread = recorded_thread(explained.end_tid);
      } else if (target.breakdown) {
        explained.parts = target.breakdown->finish();
        explained.can_be_suspended |= target.breakdown->was_suspended();
      }
      compare_with_typical(target);
      const spans::Durations& durations = kinds_[target.span.kind].durations;
      const int64_t median_ns = durations.count() >= fewest_typical_spans ? durations.percentile_ns(50) : 0;
      for (Part& part : explained.parts) drop_chance_samples(part, median_ns);
    }
    result_.threads = thread_times_.threads(schedule_);
    apply_final_names(result_, schedule_);
    result_.has_switches = schedule_.has_switches();
    result_.has_wakeups = schedule_.has_wakeups();
    result_.has_stacks = schedule_.has_stacks();
  }

 private:
  /// A span that is to be explained.
  struct Target {
    Span span;
    ExplainedSpan* explained;
    std::optional<Breakdown> breakdown;  ///< From its beginning on.
    std::optional<Division> division;    ///< In place of that.
  };
  struct Watched {
    Breakdown* breakdown;
    int64_t pid;
    std::span<const Await> awaits;
  };
  /// The samples of a kind's typical spans: those of at most twice the median.
  struct Typical {
    int64_t longest_ns = 0;  ///< 0 for a kind that has no span to explain.
    uint64_t count = 0;
    SampleProfile samples;
    bool is_compared = false;
  };

  void add_shares(Division& division) {
    for_each_thread_share(division, [this](Share& share) {
      share.breakdown = &share_breakdowns_.emplace_back(share.windows, holders_);
      unbegun_shares_.push_back(&share);
    });
  }

  static void describe_command(const ProcessTree& tree, ExplainedSpan& explained) {
    explained.fields.push_back({"command", Kind::string, 0, tree.command});
    for (const ProcessTree::Node& node : tree.nodes) explained.processes.push_back(node.times);
  }

  ThreadInfo recorded_thread(int64_t tid) const {
    ThreadInfo thread = recent_.thread(tid);
    thread.is_recorded = true;
    return thread;
  }

  void watch(int64_t tid, Breakdown& breakdown, int64_t pid = 0, std::span<const Await> awaits = {}) {
    open_by_tid_.emplace(tid, Watched{&breakdown, pid, awaits});
    watched_until_ns_ = std::max(watched_until_ns_, breakdown.end_ns());
  }

  void see(const Event& event) {
    ++result_.events;
    for (; !unbegun_shares_.empty() && unbegun_shares_.back()->breakdown->begin_ns() <= event.time_ns();
         unbegun_shares_.pop_back())
      watch(unbegun_shares_.back()->tid, *unbegun_shares_.back()->breakdown, 0,
            unbegun_shares_.back()->awaits);
    schedule_.see(event);
    if (targets_.empty()) return;
    const model::Meaning& meaning = model::meaning_of(event.type());
    if ((meaning.role == model::Role::sample || meaning.role == model::Role::page_fault) &&
        meaning.weight != nullptr) {
      add_sample(event, meaning);
    } else if (tracker_.begins(event.type())) {
      Span& span = tracker_.begin(event);
      span.is_marked = next_target_ != targets_.end() && next_target_->first == span.number;
      if (span.is_marked) begin((next_target_++)->second, event);
    } else if (const Span* const span = tracker_.see_other(event)) {
      end(*span, event);
    }
  }

  ThreadInfo thread_of(const Event& event) const {
    const int64_t tid = event.tid().value_or(0);
    return {.tid = tid,
            .pid = event.pid().value_or(0),
            .comm = std::string(event.comm()),
            .is_recorded = true,
            .birth_ns = recent_.thread(tid).birth_ns};
  }

  void begin(Target& target, const Event& event) {
    ExplainedSpan& explained = *target.explained;
    const Span& span = target.span;
    const KindTotals& kind = kinds_[span.kind];
    copy_span_fields(event, explained.fields);
    explained.thread = thread_of(event);
    if (target.division) return;
    const model::SpanMeaning& meaning = tracker_.meaning_of(event.type());
    explained.can_be_suspended = can_be_suspended(span, event, meaning);
    target.breakdown.emplace(span, kind, explained.can_be_suspended, token_of(event, meaning),
                             meaning.coroutine != nullptr ? event.value(*meaning.coroutine).text() : "",
                             holders_);
    // The trace does not show which thread was working on such a span at a given time.
    if (explained.can_be_suspended ? span.tid != span.end_tid
                                   : explained.is_unfinished && span.is_keyed && kind.crosses_threads)
      return;
    watch(span.end_tid, *target.breakdown, span.tid == span.end_tid ? span.pid : 0);
  }

  void end(const Span& span, const Event& event) {
    if (span.is_marked) {
      ExplainedSpan& explained = *targets_.at(span.number).explained;
      copy_span_fields(event, explained.fields);
      explained.thread = thread_of(event);
    }
    Typical& typical = typical_[span.kind];
    // A request's thread may have served others meanwhile.
    if (kinds_[span.kind].is_request) return;
    if (span.duration_ns() > typical.longest_ns || typical_sample_count_ >= max_typical_samples) return;
    ++typical.count;
    if (latest_sample_ns_ <= span.begin_ns) return;
    for (const PastSample& sample : recent_.samples.after(span.end_tid, span.begin_ns)) {
      if (sample.end_ns <= span.end_ns && may_be_same_process(sample.pid, event.pid().value_or(0)))
        typical.samples.add(sample);
    }
  }

  void add_sample(const Event& event, const model::Meaning& meaning) {
    result_.has_samples = true;
    const bool is_watched = event.time_ns() <= watched_until_ns_;
    if (!is_watched && typical_sample_count_ >= max_typical_samples) return;
    if (!is_watched) ++typical_sample_count_;
    const auto weight = static_cast<uint32_t>(event.value(*meaning.weight).bits());
    const bool is_fault = meaning.role == model::Role::page_fault;
    stack_.assign(event);
    const PastSample sample = {event.time_ns(), is_fault ? 0 : weight, is_fault ? weight : 0,
                               recent_.stacks.add(&stack_), event.pid().value_or(0)};
    const int64_t tid = event.tid().value_or(0);
    latest_sample_ns_ = sample.end_ns;
    recent_.samples.add(tid, sample);
    for (auto [place, last] = open_by_tid_.equal_range(tid); place != last; ++place) {
      if (may_be_same_process(sample.pid, place->second.pid)) place->second.breakdown->add(sample);
    }
  }

  void add(const Interval& interval) {
    thread_times_.add(interval);
    if (interval.begin_ns >= watched_until_ns_) return;
    const int64_t tid = interval.thread->tid;
    const PastInterval past = recent_.remember(interval);
    for (auto [place, last] = open_by_tid_.equal_range(tid); place != last;) {
      Breakdown& breakdown = *place->second.breakdown;
      breakdown.add(as_awaited(past, place->second.awaits, recent_.stacks));
      place = interval.end_ns >= breakdown.end_ns() ? open_by_tid_.erase(place) : std::next(place);
    }
  }

  void compare_with_typical(const Target& target) {
    Typical& typical = typical_[target.span.kind];
    if (typical.count < fewest_typical_spans) return;
    if (!std::exchange(typical.is_compared, true))
      typical.samples.keep_within_call(kinds_[target.span.kind].probed_function, recent_.stacks);
    for (Part& part : target.explained->parts) {
      // A function's typical time is all of it, and not only that in reclaim or the collector.
      if (part.cause != Cause::reclaim && part.cause != Cause::gc)
        typical.samples.set_typical_times(part.functions, typical.count, recent_.stacks);
    }
  }

  Reader& reader_;
  const std::vector<KindTotals>& kinds_;
  Explanation& result_;
  SpanTracker tracker_;
  Schedule schedule_;
  RecentActivity recent_;
  HolderFinder holders_;
  ThreadTimeCounter thread_times_;
  std::vector<Typical> typical_;                      ///< By kind.
  std::map<uint64_t, Target> targets_;                ///< By the span's number.
  std::map<uint64_t, Target>::iterator next_target_;  ///< The first that has not begun.
  std::deque<Breakdown> share_breakdowns_;
  std::vector<const Share*> unbegun_shares_;  ///< The earliest is last.
  /// Those that have begun, until their threads' intervals have covered them.
  std::unordered_multimap<int64_t, Watched> open_by_tid_;
  int64_t watched_until_ns_ = INT64_MIN;  ///< The end of the last target that has begun.
  uint64_t typical_sample_count_ = 0;
  int64_t latest_sample_ns_ = INT64_MIN;
  RawStack stack_;
};

void add_kinds(Explanation& result, const std::vector<KindTotals>& kinds) {
  for (const KindTotals& kind : kinds) {
    result.unfinished += kind.unfinished;
    if (kind.durations.count() != 0 || kind.unfinished != 0) result.kinds.push_back(kind.statistics());
  }
  std::map<std::string_view, int64_t> slowest_ns;
  for (const ExplainedSpan& span : result.spans) slowest_ns.emplace(span.name, span.duration_ns());
  std::ranges::sort(result.kinds, std::greater(), [&](const SpanKind& kind) {
    const auto slowest = slowest_ns.find(kind.name);
    return slowest != slowest_ns.end() ? slowest->second : kind.max_ns;
  });
}

}  // namespace

Symbolizer make_symbolizer(const Reader& reader, const ExplainOptions& options) {
  SymbolOptions symbols = options.symbols;
  symbols.wants_lines = true;
  return Symbolizer(reader, std::move(symbols));
}

Explanation explain_trace(Reader& reader, StackTable& stacks, const ExplainOptions& options) {
  if (const reader::Selection selection = reader::selection_of(reader);
      selection.picks_events() || !selection.pids.empty()) {
    throw Error(EINVAL, "a selection of events cannot be explained",
                "an explanation needs every event of every thread",
                "select by time alone, and choose spans with the explanation's own options");
  }
  SlowestSpans slowest = find_slowest_spans(reader, stacks, options);
  return explain_spans(reader, stacks, slowest, options);
}

Explanation explain_spans(Reader& reader, StackTable& stacks, SlowestSpans& slowest,
                          const ExplainOptions& options) {
  Explanation result = {.unpaired = slowest.unpaired,
                        .has_spans = slowest.has_spans,
                        .threshold_ns = slowest.threshold_ns,
                        .omitted = slowest.omitted,
                        .counted_begin_ns = slowest.counted_begin_ns,
                        .counted_end_ns = slowest.counted_end_ns};
  Explainer(reader, stacks, slowest, options, result).run();
  add_kinds(result, slowest.kinds);
  add_notes(result, reader, slowest, options);
  copy_stacks(result, stacks);
  return result;
}

Explanation explain_trace(Reader& reader, const ExplainOptions& options) {
  Symbolizer symbolizer = make_symbolizer(reader, options);
  StackTable stacks(symbolizer);
  Explanation result = explain_trace(reader, stacks, options);
  result.crash = crashes::find_crash(reader, options.symbols);
  return result;
}

}  // namespace weft::analysis
