#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>

namespace weft {

constexpr size_t huge_page_bytes = size_t{2} << 20;

struct MemoryFreer {
  void operator()(void* memory) const { std::free(memory); }
};
using HugeBuffer = std::unique_ptr<char[], MemoryFreer>;

/// For memory that is filled at once, where a fault for each small page takes as long as the filling. Null if
/// there is not enough.
inline HugeBuffer allocate_in_huge_pages(size_t size) {
  void* memory = nullptr;
  if (::posix_memalign(&memory, huge_page_bytes, size) != 0) return nullptr;
  ::madvise(memory, size - size % huge_page_bytes, MADV_HUGEPAGE);
  return HugeBuffer(static_cast<char*>(memory));
}

}  // namespace weft
