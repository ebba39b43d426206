#pragma once

#include "symbols/binary.hpp"

namespace weft::capture {

/// The addresses of a function's return instructions; nothing unless it is certain to return by no other way,
/// such as a tail call.
///
/// Probes there leave the stack as it is. The kernel's own return probes replace the return address, which
/// breaks exceptions, fibres and collectors that walk the stack.
std::optional<std::vector<uint64_t>> find_returns(symbols::Binary& binary, const symbols::Function& function);

}  // namespace weft::capture
