#pragma once

#include "capture/probes/function_probe.hpp"

namespace weft::capture {

struct FunctionValues {
  std::vector<symbols::Parameter> arguments;
  std::vector<symbols::Parameter> results;
};

/// What can be recorded at a function's start and at its returns. Warns of what the optimiser has taken away.
FunctionValues find_values(const FunctionProbe& probe, Output& output);

}  // namespace weft::capture
