#pragma once

// Where x86-64 code keeps arguments and results, when DWARF does not say.

#include <span>

#include "capture/probes/x86/code_map.hpp"

namespace weft::capture {

/// By DWARF's numbers, in the order in which they are filled.
std::span<const uint8_t> argument_registers(CodeMap::Language language);

/// The first six of those, as arg0 to arg5, and the first register of a result.
symbols::Signature unknown_signature();

/// Gives the parameters the locations that the language's calling convention has for them.
void place_arguments(std::vector<symbols::Parameter>& parameters, CodeMap::Language language);
/// The same for results, at a return instruction. One that is not returned in general registers gets none.
void place_results(std::vector<symbols::Parameter>& results, CodeMap::Language language);

}  // namespace weft::capture
