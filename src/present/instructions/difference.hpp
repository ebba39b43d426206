#pragma once

#include "analysis/instructions/difference.hpp"
#include "present/text/output.hpp"

namespace weft::present {

struct Comparison {
  std::array<std::string, 2> traces;
  std::array<analysis::CallInLog, 2> calls;
  analysis::CallDifference difference;
};

// Both list at most `limit` functions.
void put_text_difference(Output& output, const Comparison& comparison, uint64_t limit);
void put_json_difference(Output& output, const Comparison& comparison, uint64_t limit);

}  // namespace weft::present
