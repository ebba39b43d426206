#pragma once

// Where x86-64 code keeps arguments and results, when DWARF does not say.

#include <span>

#include "capture/probes/x86/code_map.hpp"

namespace weft::capture {

/// The DWARF numbers of the argument registers, in the order in which they are filled.
std::span<const uint8_t> argument_registers(CodeMap::Language language);

/// For a function with no description: six integer arguments and an integer result.
symbols::Signature unknown_signature();

/// Gives the parameters the locations that the language's calling convention has for them.
void place_arguments(std::vector<symbols::Parameter>& parameters, CodeMap::Language language);
/// Go's DWARF has no place for many arguments on the stack. This gives them the calling convention's, if that
/// agrees with the places that are known, and with the `argument_bytes` that the function's callers reserve.
/// It does not if DWARF leaves out a parameter, as it does a generic function's dictionary.
void complete_go_arguments(symbols::Signature& signature, uint64_t argument_bytes);
/// Places results, at a return instruction. One that is not returned in general registers gets none.
void place_results(std::vector<symbols::Parameter>& results, CodeMap::Language language);

}  // namespace weft::capture
