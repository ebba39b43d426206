#pragma once

#include "analysis/instructions/code_place.hpp"
#include "analysis/instructions/profile.hpp"

namespace weft::analysis {

struct AnnotatedInstruction {
  CodePlace place;
  uint64_t executed = 0;
  uint64_t taken = 0;  ///< If it is a branch.
};

/// The instructions that ran in the functions of that name, by address. The name may leave out parameters and
/// outer scopes. Throws Error, with near names, if no such function ran.
std::vector<AnnotatedInstruction> annotate(const InstructionProfile& profile, const replay::Code& code,
                                           std::string_view name);

}  // namespace weft::analysis
