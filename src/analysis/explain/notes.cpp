#include "analysis/explain/notes.hpp"

#include <algorithm>

#include "analysis/kept_detail.hpp"
#include "analysis/schedule/coverage.hpp"

namespace weft::analysis {
namespace {

using Note = Explanation::Note;

/// Why some of the scheduler's events are absent by design during the explained spans, if they are.
std::optional<Note> note_on_coverage(const Reader& reader, const std::vector<ExplainedSpan>& spans) {
  const auto any_outside = [&](int64_t begin_ns, int64_t end_ns) {
    return std::ranges::any_of(
        spans, [&](const ExplainedSpan& span) { return span.begin_ns < begin_ns || span.end_ns > end_ns; });
  };
  if (any_outside(kernel_events_overwritten_until_ns(reader), INT64_MAX)) return Note::overwritten;
  const auto coverage = common_coverage(reader);
  if (coverage && (coverage->begin_ns == INT64_MAX || any_outside(coverage->begin_ns, coverage->end_ns)))
    return Note::converted;
  return std::nullopt;
}

/// The most basic thing that the recording was made without.
std::optional<Note> note_on_recording(const Explanation& explanation) {
  const bool explains_spans = !explanation.spans.empty();
  if (!explanation.has_switches && explains_spans) return Note::no_switches;
  if (explanation.has_stacks) return std::nullopt;
  if (explanation.has_switches && !explanation.has_wakeups) return Note::no_wakeups;
  return explains_spans ? std::optional(Note::no_stacks) : std::nullopt;
}

void add_notes_on_kept_detail(Explanation& explanation, const SlowestSpans& slowest,
                              const ExplainOptions& options) {
  std::vector<Note>& notes = explanation.notes;
  notes.push_back(Note::only_slow_spans);
  const std::vector<SpanKind>& kinds = explanation.kinds;
  // In a range, the counts also have the slow spans that began before it or ended after it.
  if (!slowest.is_counted_range &&
      std::ranges::any_of(kinds, [](const SpanKind& kind) { return kind.kept < kind.slow; }))
    notes.push_back(Note::slow_spans_omitted);
  if (!options.filter.empty() || std::ranges::any_of(kinds, &SpanKind::is_partial))
    notes.push_back(Note::partial_statistics);
  if (slowest.is_counted_range && options.filter.empty()) notes.push_back(Note::counted_range);
}

std::vector<Explanation::UnpairedTraffic> read_unpaired_traffic(const Reader& reader) {
  constexpr size_t max_count = 64;
  std::vector<Explanation::UnpairedTraffic> traffic;
  read_roles(reader, {model::Role::unpaired}, [&](const Event& event) {
    const model::Meaning& meaning = model::meaning_of(event.type());
    const Value reason = event.value(*meaning.value);
    if (reason.kind() == Kind::string && traffic.size() < max_count)
      traffic.push_back(
          {std::string(reason.text()), static_cast<uint16_t>(event.value(*meaning.request.port).bits())});
  });
  return traffic;
}

Explanation::Absence absence_of(const Explanation& explanation, const ExplainOptions& options) {
  using Absence = Explanation::Absence;
  if (!explanation.kinds.empty()) return Absence::none;
  if (!options.spans.empty() || !options.filter.empty() || options.between) return Absence::no_match;
  return explanation.has_switches || explanation.threshold_ns ? Absence::no_spans : Absence::no_switches;
}

}  // namespace

void add_notes(Explanation& explanation, const Reader& reader, const SlowestSpans& slowest,
               const ExplainOptions& options) {
  std::vector<Note>& notes = explanation.notes;
  if (explanation.threshold_ns) add_notes_on_kept_detail(explanation, slowest, options);
  if (explanation.lost != 0 || explanation.has_uncounted_losses) notes.push_back(Note::lost_events);
  if (const auto note = note_on_coverage(reader, explanation.spans)) notes.push_back(*note);
  if (explanation.unpaired > explanation.unfinished) notes.push_back(Note::unpaired_spans);
  const auto is_unfinished_call = [&](const SlowSpan& slow) {
    return slow.is_unfinished && !slowest.kinds[slow.span.kind].probed_function.empty();
  };
  if (!explanation.has_stacks && std::ranges::any_of(slowest.spans, is_unfinished_call))
    notes.push_back(Note::unwound_calls);
  if (const auto note = note_on_recording(explanation)) notes.push_back(*note);
  if (!explanation.has_spans && explanation.has_stacks && !options.between) notes.push_back(Note::no_spans);
  explanation.unpaired_traffic = read_unpaired_traffic(reader);
  if (!explanation.unpaired_traffic.empty()) notes.push_back(Note::unpaired_traffic);
  explanation.absence = absence_of(explanation, options);
}

}  // namespace weft::analysis
