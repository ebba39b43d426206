#pragma once

#include "capture/probes/function_probe.hpp"

namespace weft::capture {

struct FunctionValues {
  std::vector<symbols::Parameter> arguments;
  std::vector<symbols::Parameter> results;
};

/// The values that can be recorded at a function's entry and at its returns. Warns of those that the
/// optimiser has removed.
FunctionValues find_values(const FunctionProbe& probe);

}  // namespace weft::capture
