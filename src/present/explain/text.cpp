#include "present/explain/text.hpp"

#include "present/crashes/text.hpp"
#include "present/explain/notes.hpp"

namespace weft::present {

void put_text_explanation(Output& output, const Explanation& explanation, const ExplanationStyle& style) {
  if (explanation.crash) {
    put_text_crash(output, *explanation.crash, style.has_stacks);
    // An instruction trace's own spans say nothing of a crash, and neither do the notes on those.
    if (explanation.crash->has_instructions && !explanation.has_switches && explanation.kinds.size() <= 1)
      return;
    output.end_line();
  }
  put_text_spans(output, explanation, style);
  const bool lacks_spans = explanation.kinds.empty() &&
                           explanation.absence != Explanation::Absence::no_match && !explanation.threshold_ns;
  if ((style.has_threads || lacks_spans) && !explanation.threads.empty()) {
    if (!explanation.kinds.empty()) output.end_line();
    put_text_threads(output, explanation, style.top_threads);
  }
  if (!explanation.notes.empty()) output.end_line();
  for (const std::string& note : describe_notes(explanation)) output.put_line(note);
}

}  // namespace weft::present
