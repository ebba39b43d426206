#pragma once

#include <sys/syscall.h>

#include <cerrno>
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

/// Asks the kernel, without faulting. rt_sigprocmask reads its signal set before it checks the invalid first
/// argument, so it fails with EFAULT or with EINVAL.
inline bool is_readable(uint64_t address) {
  return address != 0 && system_call(SYS_rt_sigprocmask, ~uint64_t{0}, address, 0, 8) == -EINVAL;
}
#endif

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace weft::unwind
