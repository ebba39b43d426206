#pragma once

#include "analysis/comparison/comparison.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// `limit` is for the kinds of span, and for the functions of the profile.
void put_text_comparison(Output& output, const analysis::RecordingComparison& comparison, uint64_t limit);
void put_json_comparison(Output& output, const analysis::RecordingComparison& comparison, uint64_t limit);

}  // namespace weft::present
