#include "present/explain/notes.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace weft::present {
namespace {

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
      return "No span is explained. To make one of each call of a function, record with --probe FUNCTION "
             "too;\n"
             "for where the time went, run 'weft profile' or 'weft profile --off-cpu'.";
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
      return "no span matches " + name_span_choice(options);
    case Explanation::Absence::no_switches:
      return "there is nothing to explain, as the trace has neither spans nor the scheduler's events\n"
             "  next: record with 'weft record --explain'";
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
  return options.filter.empty() ? "--span" : options.spans.empty() ? "--filter" : "--span and --filter";
}

}  // namespace weft::present
