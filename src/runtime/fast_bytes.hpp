#pragma once

#include <cstdint>
#include <cstring>

namespace weft::runtime {

/// The builtin gives a prefetch for reading, unless the whole build is for newer CPUs.
inline void prefetch_for_writing(const char* address) {
#ifdef __x86_64__
  __asm__("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// strnlen without the call, which costs a short string's event a tenth of its time. Aligned reads cannot
/// reach another page.
__attribute__((no_sanitize_address, no_sanitize_thread)) inline size_t text_length(const char* text,
                                                                                   size_t bound) {
#ifdef __SSE2__
  using Block = char __attribute__((vector_size(16), may_alias));
  if (bound == 0) return 0;
  const size_t skipped = reinterpret_cast<uintptr_t>(text) % sizeof(Block);
  const auto* block = reinterpret_cast<const Block*>(text - skipped);
  uint32_t nulls = __builtin_ia32_pmovmskb128(*block == 0) >> skipped;
  for (size_t start = 0, end = sizeof(Block) - skipped;; start = end, end += sizeof(Block)) {
    if (bound <= end) return start + __builtin_ctz(nulls | 1U << (bound - start));
    if (nulls != 0) return start + __builtin_ctz(nulls);
    nulls = __builtin_ia32_pmovmskb128(*++block == 0);
  }
#else
  return ::strnlen(text, bound);
#endif
}

}  // namespace weft::runtime
