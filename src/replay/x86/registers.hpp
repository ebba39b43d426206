#pragma once

// The log stores registers in 64-bit slots: the sixteen general registers in encoding order, the flags, and
// then xmm0 to xmm15 in two slots each. In a 32-bit program, r8 to r15 and xmm8 to xmm15 are 0.

#include <cstdint>
#include <span>
#include <vector>

#include <weft/instructions.hpp>

namespace weft::replay::x86 {

constexpr uint32_t flags_slot = 16;
constexpr uint32_t first_vector_slot = 17;
constexpr uint32_t slot_count = first_vector_slot + 32;

/// Whether the register that `slot` is a part of has changed.
bool register_differs(uint32_t slot, std::span<const uint64_t> before, std::span<const uint64_t> after);

/// Decodes the operands of an `effects` or `registers` marker into `values`.
void decode_registers(std::span<const uint32_t> operands, bool is_32_bit, std::vector<RegisterValue>& values);

}  // namespace weft::replay::x86
