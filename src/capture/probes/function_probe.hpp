#pragma once

#include "capture/probes/plan.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// One entry point whose calls are to be recorded.
struct FunctionProbe {
  std::string name;  ///< As the user gave it.
  CodeMap& code;
  const symbols::Function& function;
  std::optional<symbols::Signature> signature;  ///< The user's.
  CodeMap* program;                             ///< If the function is in one of its libraries.
  /// The kernel makes a probed call instruction's push itself, and can leave out the one on such a stack.
  bool has_shadow_stack;
};

/// Adds its events and their sites to `plan`. Throws Error.
void plan_function(const FunctionProbe& probe, ProbePlan& plan, Output& output);

}  // namespace weft::capture
