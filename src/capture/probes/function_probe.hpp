#pragma once

#include <functional>

#include "capture/probes/plan.hpp"

namespace weft::capture {

/// One entry point whose calls are to be recorded.
struct FunctionProbe {
  std::string name;  ///< As the user gave it, or in full if a glob matched it.
  CodeMap& code;
  const symbols::Function& function;
  std::optional<symbols::Signature> signature;  ///< From --signature.
  CodeMap* program;  ///< The executable, if the function is in one of its libraries; otherwise null.
  /// The kernel emulates a probed call instruction, and can omit the push to a shadow stack. So no call
  /// instruction is probed if this is set.
  bool has_shadow_stack;
  std::function<void(const std::string&)> warn;
};

/// Adds its events and their sites to `plan`. Throws Error.
void plan_function(const FunctionProbe& probe, ProbePlan& plan);

}  // namespace weft::capture
