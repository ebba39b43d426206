#pragma once

#include "capture/probes/x86/control_flow.hpp"

namespace weft::capture {

/// An instruction that calls a function by its address.
struct DirectCall {
  uint64_t address;
  uint64_t return_address;
  /// Whether both addresses can be probed, and the second is reached only when this call returns.
  bool can_probe_return;
  /// Whether the caller is seen to use the function's result.
  bool uses_result;
};

/// The first 32 direct calls of `function` in the file.
std::vector<DirectCall> find_direct_calls(CodeMap& code, uint64_t function);

}  // namespace weft::capture
