#pragma once

// What keeps a probe on a function from seeing its calls, all of them and no others.

#include <set>

#include "capture/probes/function_probe.hpp"
#include "capture/source.hpp"
#include "symbols/function_glob.hpp"

namespace weft::capture {

/// Throws an Error that names the implementations.
[[noreturn]] void refuse_ifunc(symbols::Binary& binary, const symbols::Function& function);

/// Why a function that only a glob has chosen must get no probe; null if it may have one.
const char* reason_to_skip(CodeMap& code, const symbols::Function& function);

void warn_of_shared_code(const FunctionProbe& probe);
void warn_of_inlined_copies(symbols::Binary& binary, std::string_view name, Output& output);
/// The functions of `binary` that match the glob and have inlined copies.
std::set<std::string> find_inlined_matches(symbols::Binary& binary, const symbols::FunctionGlob& glob);

}  // namespace weft::capture
