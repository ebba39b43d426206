#pragma once

#include "analysis/summary/summary.hpp"
#include "present/text/output.hpp"

namespace weft::present {

void put_text_summary(Output& output, const analysis::Summary& summary, bool with_fields);
void put_json_summary(Output& output, const analysis::Summary& summary, bool with_fields);

}  // namespace weft::present
