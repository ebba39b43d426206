#pragma once

// The 64-bit slots that a log keeps registers in: the sixteen general ones in the order of their encoding,
// the flags, and then xmm0 to xmm15 with two slots each. A 32-bit program leaves the upper eight of each at
// 0.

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

/// The registers that a marker's operands give.
void decode_registers(std::span<const uint32_t> operands, bool is_32_bit, std::vector<RegisterValue>& values);

}  // namespace weft::replay::x86
