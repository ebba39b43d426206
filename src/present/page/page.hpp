#pragma once

#include "analysis/instructions/profile.hpp"
#include "analysis/timelines/survey.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// What `weft view` shows.
struct PageContents {
  std::string title;
  std::string trace_arguments;     ///< For a command in a shell.
  std::vector<std::string> notes;  ///< What the trace lacks, or has lost.
  analysis::Explanation explanation;
  analysis::Survey survey;
  std::optional<analysis::InstructionProfile> instructions;
  size_t traced_calls = 0;
};

/// One HTML file, with its styles, scripts and data.
void put_page(Output& output, const PageContents& contents, analysis::StackTable& stacks);

/// The JSON that the page's scripts read. All text in it is fit to be shown.
std::string page_data(const PageContents& contents, analysis::StackTable& stacks);

}  // namespace weft::present
