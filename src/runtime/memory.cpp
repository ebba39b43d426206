#include "runtime/memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "runtime/module.hpp"
#include "runtime/system_call.hpp"

namespace weft::runtime {

namespace {

/// A piece and one page of the largest size fit in the 1 MiB guard gap that the kernel keeps below a stack.
constexpr size_t piece_bytes = 15 * 65536;

long as_word(const void* address) { return reinterpret_cast<long>(address); }

int take_address(long result, void*& address) {
  if (result < 0 && result > -4096) return static_cast<int>(-result);
  address = reinterpret_cast<void*>(result);
  return 0;
}

/// Maps at `address`, or anywhere if that is null.
int map(void*& address, size_t size, int flags, int file = -1, uint64_t offset = 0) {
#ifdef SYS_mmap2
  constexpr long number = SYS_mmap2;
  offset /= 4096;
#else
  constexpr long number = SYS_mmap;
#endif
  return take_address(
      raw_system_call(number, as_word(address), static_cast<long>(size), PROT_READ | PROT_WRITE,
                      flags | (address != nullptr ? MAP_FIXED : 0), file, static_cast<long>(offset)),
      address);
}

/// Remaps to `address`, or anywhere if that is null. With an `old_size` of 0, a shared mapping is duplicated
/// instead of moved.
int remap(void* old_address, size_t old_size, void*& address, size_t size) {
  return take_address(
      raw_system_call(SYS_mremap, as_word(old_address), static_cast<long>(old_size), static_cast<long>(size),
                      MREMAP_MAYMOVE | (address != nullptr ? MREMAP_FIXED : 0), as_word(address)),
      address);
}

int advise(void* address, size_t size, int advice) {
  return static_cast<int>(-raw_system_call(SYS_madvise, as_word(address), static_cast<long>(size), advice));
}

/// Unlocks a page that is shared or unused, and returns whether it was locked. MADV_DONTNEED fails on a
/// locked page, so a program that locks nothing never calls munlock, which its seccomp filter might forbid.
bool unlock_page(void* page) {
  if (advise(page, this_module.page_bytes, MADV_DONTNEED) != EINVAL) return false;
  raw_system_call(SYS_munlock, as_word(page), static_cast<long>(this_module.page_bytes));
  return true;
}

/// Maps private memory that is not locked. Under mlockall(MCL_FUTURE) it maps one page, unlocks it and grows
/// it with mremap, which keeps the page's unlocked state.
int map_private(size_t size, int flags, void*& address, bool& locks_future) {
  flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  address = nullptr;
  void* page = nullptr;
  if (const int failure = map(page, this_module.page_bytes, flags)) return failure;
  locks_future = unlock_page(page);
  const int failure =
      locks_future ? remap(page, this_module.page_bytes, address, size) : map(address, size, flags);
  if (!locks_future || failure != 0) unmap_memory(page, this_module.page_bytes);
  return failure;
}

/// The address space that a segment takes, with the extra pages around its pieces.
size_t extent_of_segment(size_t size) {
  return size + (2 * ((size + piece_bytes - 1) / piece_bytes) + 1) * this_module.page_bytes;
}

int map_piece(void* address, size_t size, int file, uint64_t offset, bool locks_future) {
  if (const int failure =
          map(address, locks_future ? this_module.page_bytes : size, MAP_SHARED, file, offset))
    return failure;
  if (!locks_future) return 0;
  // mremap cannot duplicate a page onto itself, so this goes through a temporary copy.
  unlock_page(address);
  void* handle = nullptr;
  if (const int failure = remap(address, 0, handle, this_module.page_bytes)) return failure;
  const int failure = remap(handle, 0, address, size);
  unmap_memory(handle, this_module.page_bytes);
  return failure;
}

}  // namespace

int map_wiped_memory(size_t size, void*& address) {
  bool locks_future = false;
  if (const int failure = map_private(size, 0, address, locks_future)) return failure;
  if (const int failure = advise(address, size, MADV_WIPEONFORK)) {
    unmap_memory(address, size);
    return failure;
  }
  advise(address, size, MADV_NOHUGEPAGE);
  // The first fault in a private mapping needs mmap_lock, so it is taken here and not in an event.
  *static_cast<volatile char*>(address) = 0;
  return 0;
}

int map_first_page(int file, void*& address) {
  address = nullptr;
  return map(address, this_module.page_bytes, MAP_SHARED, file);
}

void unmap_memory(void* address, size_t size) {
  if (address != nullptr) raw_system_call(SYS_munmap, as_word(address), static_cast<long>(size));
}

void close_descriptor(int number) { raw_system_call(SYS_close, number); }

int SharedRegion::map(int file, uint64_t file_offset, size_t size) {
  return add_segment(size, file, file_offset);
}

int SharedRegion::grow(size_t size) { return size <= this->size() ? 0 : add_segment(size, -1, 0); }

int SharedRegion::add_segment(size_t new_size, int file, uint64_t file_offset) {
  if (segments_.is_full()) return ENOMEM;
  const size_t page_bytes = this_module.page_bytes;
  new_size = (new_size + page_bytes - 1) & ~(page_bytes - 1);
  const size_t added_bytes = new_size - size();
  const size_t extent = extent_of_segment(added_bytes);
  void* reserved = nullptr;
  bool locks_future = false;
  if (const int failure = map_private(extent, MAP_GROWSDOWN, reserved, locks_future)) return failure;

  char* const first_piece = static_cast<char*>(reserved) + page_bytes;
  char* next_page = next_page_;
  if (file < 0) unlock_page(next_page);
  for (size_t done = 0; done < added_bytes; done += piece_bytes) {
    void* piece = first_piece + done + done / piece_bytes * 2 * page_bytes;
    const size_t size = std::min(added_bytes - done, piece_bytes) + page_bytes;
    int failure = file < 0 ? remap(next_page, 0, piece, size)
                           : map_piece(piece, size, file, file_offset + done, locks_future);
    if (failure == 0 && file >= 0) failure = advise(piece, size, MADV_DONTFORK);
    if (failure != 0) {
      unmap_memory(reserved, extent);
      return failure;
    }
    next_page = static_cast<char*>(piece) + size - page_bytes;
  }
  advise(reserved, extent, MADV_DONTDUMP);
  next_page_ = next_page;
  segments_.add(first_piece, new_size);
  return 0;
}

void SharedRegion::unmap() {
  for (const Segments::Segment& segment : segments_)
    unmap_memory(segment.address - this_module.page_bytes, extent_of_segment(segment.end - segment.begin));
}

char* SharedRegion::address(size_t offset) const {
  const Segments::Segment& segment = segments_.at(offset);
  offset -= segment.begin;
  return segment.address + offset + offset / piece_bytes * 2 * this_module.page_bytes;
}

}  // namespace weft::runtime
