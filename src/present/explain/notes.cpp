#include "present/explain/notes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "present/explain/requests.hpp"
#include "present/text/output.hpp"

namespace weft::present {
namespace {

std::string describe_kept_detail(const Explanation& explanation) {
  const std::string threshold = format_duration(explanation.threshold_ns.value_or(0));
  uint64_t slow = 0, kept = 0;
  for (const SpanKind& kind : explanation.kinds) {
    slow += std::max(kind.slow, kind.kept);
    kept += kind.kept;
  }
  const std::string outcome =
      !explanation.has_spans ? "the trace has no spans"
      : std::ranges::any_of(explanation.kinds, &SpanKind::is_partial) || explanation.kinds.empty()
          ? "only those can be explained"
      : slow == 0    ? "none that ended took that long"
      : kept == slow ? fmt::format("there {} {}", slow == 1 ? "is" : "are", format_count(slow))
                     : fmt::format("{} of the {} have it", format_count(kept), format_count(slow));
  return fmt::format(
      "Detail was kept only around spans slower than {}; {}.\nThe threads' times, the profiles and the "
      "counts of events leave out the rest of the recording.",
      threshold, outcome);
}

std::string seconds_of(int64_t time_ns) {
  Output text;
  text.put_seconds(time_ns);
  return std::string(text.view());
}

std::string describe_note(Explanation::Note note, const Explanation& explanation) {
  using Note = Explanation::Note;
  switch (note) {
    case Note::lost_events:
      return "Where events were lost, time is unknown or lacks its stack. Record with a larger --buffer.";
    case Note::overwritten:
      return "Where the flight recorder has overwritten the kernel's events, time is unknown or lacks its "
             "stack.\n"
             "Take the snapshot sooner, as --snapshot-on does, or record with a larger --buffer.";
    case Note::converted:
      return "This trace was converted, and time is unknown where the scheduler's events were left out or "
             "overwritten.\nIf 'weft convert' was given a selection, explain the original instead.";
    case Note::unpaired_spans:
      return fmt::format("Left out: {} whose beginning or end is not in the trace.",
                         format_count_of(explanation.unpaired - explanation.unfinished, "span"));
    case Note::unwound_calls:
      return "Without stacks, a call that an exception or a longjmp has left can look unfinished, and longer "
             "than it was.";
    case Note::no_switches:
      return "The trace does not say when threads ran. Record with 'weft record --explain'.";
    case Note::no_wakeups:
      return "The trace has no wake-ups, so nobody is named as a waker, and blocked time includes the wait "
             "for a CPU\nthat follows. Without privileges, time in the kernel has no function either. For "
             "those, "
             "record with\n'sudo weft record --explain'.";
    case Note::no_stacks:
      return "The trace does not say where threads waited. For that, record with 'sudo weft record "
             "--explain'.";
    case Note::no_spans:
      return "No span is explained, and no request was found on a socket. To make a span of each call of a "
             "function,\n"
             "record with --probe FUNCTION too; for where the time went, run 'weft profile' or 'weft profile "
             "--off-cpu'.";
    case Note::unpaired_traffic:
      return describe_unpaired_traffic(explanation);
    case Note::only_slow_spans:
      return describe_kept_detail(explanation);
    case Note::slow_spans_omitted:
      return "The other slow spans were only counted, as happens when there are more than --keep-per-hour "
             "allows, or "
             "--max-size\nhas removed them. Some may be slower than those explained.";
    case Note::partial_statistics:
      return "The recorder's counts of all spans cannot be filtered, so these figures are of the kept slow "
             "spans alone.";
    case Note::counted_range:
      return fmt::format(
          "The recorder counts spans in periods, so the statistics are of those that ended from {} to {}.",
          seconds_of(explanation.counted_begin_ns), seconds_of(explanation.counted_end_ns));
  }
  return {};
}

}  // namespace

std::vector<std::string> describe_notes(const Explanation& explanation) {
  std::vector<std::string> notes;
  notes.reserve(explanation.notes.size());
  for (const Explanation::Note note : explanation.notes) notes.push_back(describe_note(note, explanation));
  return notes;
}

std::string describe_losses(const Explanation& explanation) {
  if (explanation.lost == 0) return explanation.has_uncounted_losses ? "some events lost" : "no events lost";
  return (explanation.has_uncounted_losses ? "over " : "") + format_count_of(explanation.lost, "event") +
         " lost";
}

std::string describe_absence(const Explanation& explanation, const ExplainOptions& options) {
  switch (explanation.absence) {
    case Explanation::Absence::no_match:
      return (explanation.threshold_ns && !options.filter.empty() ? "no kept span matches "
                                                                  : "no span matches ") +
             name_span_choice(options);
    case Explanation::Absence::no_switches:
      return "there is nothing to explain, as the trace has neither spans nor the scheduler's events\n"
             "  next: record with 'weft record --explain'; if the trace has samples or stacks, run 'weft "
             "profile'";
    case Explanation::Absence::no_spans:
      return explanation.has_samples
                 ? "the trace has no spans; put WEFT_SPAN around a request, or record with --probe FUNCTION"
                 : "";
    case Explanation::Absence::none:
      break;
  }
  return {};
}

std::string name_span_choice(const ExplainOptions& options) {
  if (options.between && options.filter.empty())
    return options.between->key.empty() ? "--between" : "--between and --key";
  return options.filter.empty() ? "--span" : options.spans.empty() ? "--filter" : "--span and --filter";
}

}  // namespace weft::present
