#pragma once

#include <cstdint>
#include <cstring>
#include <span>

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

/// Whether machine code seems to make the system call `number`, itself or through the C library's syscall().
inline bool has_system_call(std::span<const char> code, uint32_t number) {
  constexpr size_t nearby_bytes = 24;
  const char* const end = code.data() + code.size();
  for (const char* at = code.data() + 1; at + nearby_bytes < end; ++at) {
    at = static_cast<const char*>(::memmem(at, end - at - nearby_bytes, &number, sizeof number));
    if (at == nullptr) break;
    const auto is_followed_by = [at](const char* bytes) {
      return ::memmem(at, nearby_bytes, bytes, std::strlen(bytes)) != nullptr;
    };
    // mov to eax, then syscall or int $0x80.
    if (at[-1] == '\xb8' && (is_followed_by("\x0f\x05") || is_followed_by("\xcd\x80"))) return true;
    // mov to edi, or push in 32-bit code, then a call.
    if (at[-1] == (sizeof(long) == 8 ? '\xbf' : '\x68') &&
        (is_followed_by("\xe8") || is_followed_by("\xff\x15")))
      return true;
  }
  return false;
}

}  // namespace weft::runtime
