#pragma once

#include "symbols/binary.hpp"

namespace weft::capture {

/// The instructions of a function that take its probes.
struct FunctionSites {
  /// The first that the kernel can probe, if the arguments and the stack pointer are still there.
  std::optional<uint64_t> entry;
  /// Whether the function jumps back to there.
  bool is_entry_repeated = false;
  /// Its return instructions; nothing unless it is certain to return by no other way, such as a tail call.
  ///
  /// Probes there leave the stack as it is. The kernel's own return probes replace the return address, which
  /// breaks exceptions, fibres and collectors that walk the stack.
  std::optional<std::vector<uint64_t>> returns;
};

FunctionSites find_sites(symbols::Binary& binary, const symbols::Function& function);

}  // namespace weft::capture
