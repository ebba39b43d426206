#pragma once

namespace weft::runtime {

/// Returns a negated error code, and touches neither errno nor any other thread-local storage.
inline long raw_system_call(long number, long first, long second = 0, long third = 0, long fourth = 0,
                            long fifth = 0, long sixth = 0) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = fourth;
  register long r8 __asm__("r8") = fifth;
  register long r9 __asm__("r9") = sixth;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  // There are too few registers to name the number and the sixth argument, which goes in ebp.
  const long rest[] = {number, sixth};
  long result = reinterpret_cast<long>(rest);
  __asm__ volatile("push %%ebp\n\tmov 4(%%eax), %%ebp\n\tmov (%%eax), %%eax\n\tint $0x80\n\tpop %%ebp"
                   : "+a"(result)
                   : "b"(first), "c"(second), "d"(third), "S"(fourth), "D"(fifth)
                   : "memory");
  return result;
#endif
}

}  // namespace weft::runtime
