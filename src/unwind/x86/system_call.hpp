#pragma once

#include <sys/syscall.h>

#include <cstdint>

namespace weft::unwind {

#ifdef __x86_64__
/// Returns a negated error code, so that errno stays as it is.
inline long system_call(long number, uint64_t first, uint64_t second = 0, uint64_t third = 0,
                        uint64_t fourth = 0) {
  __asm__ volatile("mov %4, %%r10\n\tsyscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(fourth)
                   : "rcx", "r10", "r11", "memory");
  return number;
}
#endif

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace weft::unwind
