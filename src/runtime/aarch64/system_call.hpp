#pragma once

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

}  // namespace weft::runtime
