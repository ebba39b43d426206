#pragma once

#include "capture/probes/x86/code_map.hpp"

namespace weft::capture {

/// Replaces each parameter's DWARF location with one that is valid at the first instruction of the function
/// at `start`, or with none.
///
/// Without optimisation, and for a parameter whose address is taken, DWARF gives only the place to which the
/// prologue copies it. Reading the prologue tells where it comes from, whatever the calling convention is.
void trace_to_entry(const CodeMap& code, uint64_t start, symbols::Signature& signature);

}  // namespace weft::capture
