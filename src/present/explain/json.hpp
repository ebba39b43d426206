#pragma once

#include <weft/explain.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// One object on one line, as docs/explain.md describes it.
void put_json_explanation(Output& output, const Explanation& explanation);

}  // namespace weft::present
