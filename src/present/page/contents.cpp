#include "present/page/contents.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "analysis/instructions/trace_log.hpp"
#include "present/explain/notes.hpp"
#include "present/page/page_wording.hpp"
#include "present/page/report_command.hpp"

namespace weft::present {
namespace {

/// The names of the traces without their folders, which a page that is passed on need not give away.
std::string title_of(const Reader& reader) {
  const std::filesystem::path path = std::filesystem::path(reader.traces()[0].path).lexically_normal();
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename();
  return reader.traces().size() == 1 ? name : fmt::format("{} and {} more", name, reader.traces().size() - 1);
}

std::optional<Profile> instructions_of(Reader& reader) {
  const std::optional<size_t> trace = analysis::find_instruction_trace(reader);
  if (!trace) return std::nullopt;
  const std::unique_ptr<replay::Log> log = analysis::open_log(reader, *trace);
  if (log->instruction_count() == 0) return std::nullopt;
  return analysis::profile_log(*log, {});
}

std::vector<std::string> notes_of(const Reader& reader, const PageContents& contents,
                                  const ExplainOptions& options) {
  using Absence = Explanation::Absence;
  const Explanation& explanation = contents.explanation;
  std::vector<std::string> notes = describe_notes(explanation);
  for (std::string& note : notes) std::ranges::replace(note, '\n', ' ');
  if (!std::ranges::all_of(reader.traces(), &TraceInfo::complete))
    notes.emplace_back("The trace is damaged or incomplete; 'weft info' says more.");
  if (explanation.absence == Absence::no_match) {
    notes.emplace_back("No span matches " + name_span_choice(options) + ".");
  } else if (explanation.absence == Absence::no_switches && !contents.instructions) {
    notes.emplace_back(
        "There is no timeline, as the trace has neither spans nor the scheduler's events. Record with "
        "'weft record --explain'.");
  } else if (explanation.absence == Absence::no_spans && explanation.has_samples && !explanation.has_stacks) {
    notes.emplace_back(
        "The trace has no spans. Put WEFT_SPAN around a request, or record with --probe FUNCTION.");
  }
  return notes;
}

}  // namespace

PageContents::PageContents(Reader& reader, const ExplainOptions& options,
                           const std::vector<std::string>& paths)
    : title(title_of(reader)),
      trace_arguments(present::trace_arguments(reader, paths)),
      symbolizer(analysis::make_symbolizer(reader, options)),
      stacks(symbolizer),
      explanation(analysis::explain_trace(reader, stacks, options)) {
  // With lines, a flame graph would have a box for each line of a function.
  Symbolizer without_lines(reader, {.folders = options.symbols.folders});
  survey = analysis::survey(reader, without_lines, stacks, explanation, options, describe_event);
  instructions = instructions_of(reader);
  notes = notes_of(reader, *this, options);
}

}  // namespace weft::present
