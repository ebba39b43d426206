#pragma once

#include "analysis/instructions/annotation.hpp"
#include "analysis/instructions/trace_log.hpp"
#include "present/text/output.hpp"

namespace weft::present {

// A function's source lines and instructions, with their counts.
void put_text_annotation(Output& output, const analysis::ProfiledLog& profiled,
                         std::span<const analysis::AnnotatedInstruction> instructions);
void put_json_annotation(Output& output, const analysis::ProfiledLog& profiled,
                         std::span<const analysis::AnnotatedInstruction> instructions);

}  // namespace weft::present
