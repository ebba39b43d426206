#pragma once

#include "analysis/explain/explanation.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// One object, as docs/explain.md describes it, without a newline.
void put_json_explanation(Output& output, const analysis::Explanation& explanation,
                          analysis::StackTable& stacks);

}  // namespace weft::present
