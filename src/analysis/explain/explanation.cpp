// The second pass over a trace, which knows from the first which spans to explain.

#include "analysis/explain/explanation.hpp"

#include <utility>

#include "analysis/explain/breakdown.hpp"
#include "analysis/explain/last_names.hpp"
#include "analysis/explain/slowest_spans.hpp"
#include "analysis/explain/thread_times.hpp"
#include "analysis/read_through.hpp"
#include "analysis/schedule/coverage.hpp"
#include "analysis/spans/open_scopes.hpp"

namespace weft::analysis {
namespace {

/// Typical spans are profiled until this many samples have been taken in for them, which bounds the stacks
/// kept.
constexpr uint64_t most_typical_samples = 20'000;
constexpr uint64_t fewest_typical_spans = 3;

/// Whether the beginning is in a goroutine or a coroutine, or in a fibre that has moved to another thread.
bool can_be_suspended(const Span& span, const Event& event) {
  if (event.type().purpose != Purpose::span_begin) return false;
  const std::vector<Field>& context = event.type().context;
  const auto token = std::ranges::find(context, "span_token", &Field::name);
  return span.is_keyed || span.tid != span.end_tid ||
         (token != context.end() &&
          ScopeId{ScopeId::Form::token, event.value(*token).bits()}.is_in_coroutine());
}

void copy_fields(const Event& event, std::vector<SpanField>& fields) {
  for (const Field& field : event.type().fields) {
    const Value value = event.value(field);
    const bool is_plain = value.has_value() && value.kind() <= Kind::string;
    const bool is_flag = field.name == "tail_call" && event.name().starts_with("probe:");
    if (!is_plain || is_flag || std::ranges::find(fields, field.name, &SpanField::name) != fields.end())
      continue;
    const bool is_text = value.kind() == Kind::string;
    fields.push_back({field.name, value.kind(), is_text ? 0 : value.bits(),
                      std::string(is_text ? value.text() : ""), field.type->base});
  }
}

class Explainer {
 public:
  Explainer(Reader& reader, StackTable& stacks, Explanation& result)
      : reader_(reader),
        result_(result),
        tracker_(reader),
        schedule_(reader, [this](const Interval& interval) { add(interval); }),
        around_{schedule_, stacks},
        holders_(around_),
        sample_fields_(reader.event_types().size()),
        typical_(result.kinds.size()) {
    for (const EventType* type : reader.event_types()) {
      if (type->name == "cpu:sample") sample_fields_[type->index].period_ns = type->find("period_ns");
      if (type->name == "cpu:page_fault") sample_fields_[type->index].faults = type->find("period");
    }
    for (ExplainedSpan& explained : result.spans) {
      const Span& span = explained.span;
      subjects_.emplace(span.number, Subject{&explained});
      if (typical_[span.kind].longest_ns == 0)
        typical_[span.kind].longest_ns = 2 * result.kinds[span.kind].durations.percentile_ns(50);
    }
    next_subject_ = subjects_.begin();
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
    for (auto& [number, subject] : subjects_) {
      if (!subject.breakdown) continue;
      subject.explained->parts = subject.breakdown->finish();
      subject.explained->can_be_suspended |= subject.breakdown->was_suspended();
      compare_with_typical(*subject.explained);
    }
    result_.threads = clock_.threads(schedule_);
    give_last_names(result_, schedule_);
    result_.has_switches = schedule_.has_switches();
    result_.has_wakeups = schedule_.has_wakeups();
    result_.has_stacks = schedule_.has_stacks();
  }

 private:
  struct Subject {
    ExplainedSpan* explained;
    std::optional<Breakdown> breakdown;  ///< From its beginning on.
  };
  struct SampleFields {
    const Field *period_ns = nullptr, *faults = nullptr;
  };
  struct Typical {
    int64_t longest_ns = 0;  ///< 0 for a kind that has no span to explain.
    uint64_t count = 0;
    SampleProfile samples;
    bool is_compared = false;
  };

  void see(const Event& event) {
    ++result_.events;
    schedule_.see(event);
    if (subjects_.empty()) return;
    const SampleFields& fields = sample_fields_[event.type().index];
    if (fields.period_ns != nullptr || fields.faults != nullptr) {
      add_sample(event, fields);
    } else if (tracker_.begins(event.type())) {
      Span& span = tracker_.begin(event);
      span.is_marked = next_subject_ != subjects_.end() && next_subject_->first == span.number;
      if (span.is_marked) begin((next_subject_++)->second, event);
    } else if (const Span* const span = tracker_.see_other(event)) {
      end(*span, event);
    }
  }

  Thread thread_of(const Event& event) const {
    const int64_t tid = event.tid().value_or(0);
    return {.tid = tid,
            .pid = event.pid().value_or(0),
            .comm = std::string(event.comm()),
            .is_recorded = true,
            .birth_ns = around_.thread(tid).birth_ns};
  }

  void begin(Subject& subject, const Event& event) {
    ExplainedSpan& explained = *subject.explained;
    const Span& span = explained.span;
    const SpanKind& kind = result_.kinds[span.kind];
    copy_fields(event, explained.fields);
    explained.thread = thread_of(event);
    explained.can_be_suspended = can_be_suspended(span, event);
    subject.breakdown.emplace(explained, kind, holders_);
    // Nothing says which thread had such a span at any one time.
    if (explained.can_be_suspended ? span.tid != span.end_tid
                                   : explained.is_unfinished && span.is_keyed && kind.crosses_threads)
      return;
    open_by_tid_.emplace(span.end_tid, &subject);
    watched_until_ns_ = std::max(watched_until_ns_, span.end_ns);
  }

  void end(const Span& span, const Event& event) {
    if (span.is_marked) {
      ExplainedSpan& explained = *subjects_.at(span.number).explained;
      copy_fields(event, explained.fields);
      explained.thread = thread_of(event);
    }
    Typical& typical = typical_[span.kind];
    if (span.duration_ns() > typical.longest_ns || typical_sample_count_ >= most_typical_samples) return;
    ++typical.count;
    if (latest_sample_ns_ > span.begin_ns)
      typical.samples.add(around_.samples.after(span.end_tid, span.begin_ns), span.end_ns);
  }

  void add_sample(const Event& event, const SampleFields& fields) {
    result_.has_samples = true;
    const bool is_watched = event.time_ns() <= watched_until_ns_;
    if (!is_watched && typical_sample_count_ >= most_typical_samples) return;
    if (!is_watched) ++typical_sample_count_;
    const auto read = [&](const Field* field) {
      return field != nullptr ? static_cast<uint32_t>(event.value(*field).bits()) : 0;
    };
    stack_.assign(event);
    const PastSample sample = {event.time_ns(), read(fields.period_ns), read(fields.faults),
                               around_.stacks.add(&stack_)};
    const int64_t tid = event.tid().value_or(0);
    latest_sample_ns_ = sample.end_ns;
    around_.samples.add(tid, sample);
    for (auto [place, last] = open_by_tid_.equal_range(tid); place != last; ++place)
      place->second->breakdown->add(sample);
  }

  void add(const Interval& interval) {
    clock_.add(interval);
    if (interval.begin_ns >= watched_until_ns_) return;
    const int64_t tid = interval.thread->tid;
    const PastInterval past = around_.remember(interval);
    for (auto [place, last] = open_by_tid_.equal_range(tid); place != last;) {
      place->second->breakdown->add(past);
      place = interval.end_ns >= place->second->explained->span.end_ns ? open_by_tid_.erase(place)
                                                                       : std::next(place);
    }
  }

  void compare_with_typical(ExplainedSpan& explained) {
    Typical& typical = typical_[explained.span.kind];
    if (typical.count < fewest_typical_spans) return;
    if (!std::exchange(typical.is_compared, true))
      typical.samples.keep_within_call(result_.kinds[explained.span.kind].probed_function(), around_.stacks);
    for (Part& part : explained.parts)
      typical.samples.give_typical_times(part.functions, typical.count, around_.stacks);
  }

  Reader& reader_;
  Explanation& result_;
  SpanTracker tracker_;
  Schedule schedule_;
  Surroundings around_;
  HolderFinder holders_;
  ThreadClock clock_;
  std::vector<SampleFields> sample_fields_;             ///< By type.
  std::vector<Typical> typical_;                        ///< By kind.
  std::map<uint64_t, Subject> subjects_;                ///< By the span's number.
  std::map<uint64_t, Subject>::iterator next_subject_;  ///< The first that has not begun.
  /// Those that have begun, until their threads' intervals have covered them.
  std::unordered_multimap<int64_t, Subject*> open_by_tid_;
  int64_t watched_until_ns_ = INT64_MIN;  ///< The end of the last subject that has begun.
  uint64_t typical_sample_count_ = 0;
  int64_t latest_sample_ns_ = INT64_MIN;
  RawStack stack_;
};

}  // namespace

Explanation explain(Reader& reader, StackTable& stacks, const ExplainOptions& options) {
  Explanation result = find_slowest_spans(reader, stacks, options);
  Explainer(reader, stacks, result).run();
  const int64_t whole_since_ns = kernel_events_overwritten_until_ns(reader);
  result.reaches_overwritten = std::ranges::any_of(
      result.spans, [&](const ExplainedSpan& explained) { return explained.span.begin_ns < whole_since_ns; });
  if (const auto coverage = common_coverage(reader); coverage && !result.reaches_overwritten) {
    result.reaches_left_out =
        coverage->begin_ns == INT64_MAX ||
        std::ranges::any_of(result.spans, [&](const ExplainedSpan& explained) {
          return explained.span.begin_ns < coverage->begin_ns || explained.span.end_ns > coverage->end_ns;
        });
  }
  std::erase_if(result.kinds,
                [](const SpanKind& kind) { return kind.durations.count() == 0 && kind.unfinished == 0; });
  std::ranges::sort(result.kinds, std::greater(), [&](const SpanKind& kind) {
    const auto slowest = std::ranges::find(result.spans, kind.name, &ExplainedSpan::name);
    return slowest != result.spans.end() ? slowest->span.duration_ns() : kind.durations.max_ns();
  });
  return result;
}

}  // namespace weft::analysis
