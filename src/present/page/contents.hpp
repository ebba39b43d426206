#pragma once

#include "analysis/timelines/survey.hpp"

namespace weft::present {

/// What `weft view` shows.
struct PageContents {
  /// Runs the analyses. `paths` are those that the reader was opened with, and the reader must outlive this.
  PageContents(Reader& reader, const ExplainOptions& options, const std::vector<std::string>& paths);
  PageContents(const PageContents&) = delete;

  std::string title;
  std::string trace_arguments;  ///< For a command in a shell.
  Symbolizer symbolizer;
  analysis::StackTable stacks;  ///< Of the explanation and the timelines.
  Explanation explanation;
  analysis::Survey survey;
  std::optional<Profile> instructions;
  std::vector<std::string> notes;  ///< What the trace lacks, or has lost.
};

}  // namespace weft::present
