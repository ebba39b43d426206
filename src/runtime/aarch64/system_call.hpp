#pragma once

#include <cstdint>
#include <span>

namespace weft::runtime {

/// Returns a negated error code, and touches neither errno nor any other thread-local storage.
inline long raw_system_call(long number, long first, long second = 0, long third = 0, long fourth = 0,
                            long fifth = 0, long sixth = 0) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  register long x3 __asm__("x3") = fourth;
  register long x4 __asm__("x4") = fifth;
  register long x5 __asm__("x5") = sixth;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

/// Whether machine code seems to make the system call `number`, itself or through the C library's syscall().
inline bool has_system_call(std::span<const char> code, uint32_t number) {
  constexpr uint32_t move_immediate = 0xd2800000, supervisor_call = 0xd4000001, call_opcode = 0x25;
  constexpr size_t nearby_count = 6;
  const std::span words(reinterpret_cast<const uint32_t*>(code.data()), code.size() / sizeof(uint32_t));
  for (size_t index = 0; index + nearby_count < words.size(); ++index) {
    // The target register is what is left: x8 before the instruction, x0 before a call.
    const uint32_t target = words[index] ^ (move_immediate | number << 5);
    if (target != 0 && target != 8) continue;
    for (const uint32_t word : words.subspan(index, nearby_count)) {
      if (target == 8 ? word == supervisor_call : word >> 26 == call_opcode) return true;
    }
  }
  return false;
}

}  // namespace weft::runtime
