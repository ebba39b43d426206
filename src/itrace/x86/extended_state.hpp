#pragma once

// The layout of what xsave stores.

#include <array>
#include <cstdint>
#include <span>

namespace weft::itrace::x86 {

struct VectorRegisters {
  /// `state` is in the standard format, as ptrace gives it. Registers that it lacks are zero.
  static VectorRegisters from(std::span<const uint8_t> state);

  std::array<std::array<uint8_t, 64>, 32> vectors{};
  std::array<std::array<uint8_t, 8>, 8> mmx{};
  std::array<uint64_t, 8> masks{};
};

/// How many bytes xsave and xrstor cover for those of `components` that this machine has.
uint32_t extended_state_bytes(uint64_t components, bool is_compacted);

}  // namespace weft::itrace::x86
