#pragma once

// The runtime's mappings. They grow without moving, so that other threads can go on using them. None is
// locked or populated, even after the program has called mlockall(MCL_FUTURE).
//
// The mapper's thread runs this code, so it calls no library and uses no thread-local storage. Functions that
// can fail return an errno, or 0.

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace weft::runtime {

/// Private memory that a forked child finds zeroed.
int map_wiped_memory(size_t size, void*& address);
/// The first page of a file, shared. A forked child keeps it.
int map_first_page(int file, void*& address);
void unmap_memory(void* address, size_t size);
void close_descriptor(int number);

/// A growable array of bytes whose parts never move: each growth adds a separately mapped segment.
class Segments {
 public:
  struct Segment {
    char* address;
    size_t begin;
    size_t end;
  };

  size_t size() const { return size_.load(std::memory_order_acquire); }
  bool is_full() const { return count_ == max_segments; }
  /// `offset` is less than a size() that the caller has seen.
  const Segment& at(size_t offset) const {
    const Segment* segment = segments_;
    while (offset >= segment->end) ++segment;
    return *segment;
  }
  const Segment* begin() const { return segments_; }
  const Segment* end() const { return segments_ + count_; }

  void add(char* address, size_t new_size) {
    segments_[count_++] = {address, size(), new_size};
    size_.store(new_size, std::memory_order_release);
  }

 private:
  static constexpr uint32_t max_segments = 24;

  std::atomic<size_t> size_;
  uint32_t count_ = 0;
  Segment segments_[max_segments] = {};
};

/// A part of a ring's file, of which only as much is mapped as has been needed.
///
/// A forked child must not write to its parent's ring, so it does not inherit these mappings. Yet if a signal
/// handler forks in the middle of an event, the child goes on with addresses in them. So the file is mapped
/// in pieces, each below a private page with MAP_GROWSDOWN:
///
///   | private page | piece | next piece's first page | private page | piece | next piece's first page | ...
///
/// In a child the kernel treats a write to a missing piece as the growth of a stack, and supplies zeroed
/// private memory. It also keeps other mappings 1 MiB away from such a page, which is why a piece is shorter
/// than that. Each piece maps the first page of the next one too: the program keeps no descriptor, so mremap
/// has to start from that page to map more of the file.
class SharedRegion {
 public:
  /// Maps `size` bytes from `file_offset`, which is a multiple of the page size.
  int map(int file, uint64_t file_offset, size_t size);
  /// Does nothing if it has that size already.
  int grow(size_t size);
  void unmap();

  size_t size() const { return segments_.size(); }
  /// An object of up to 64 KiB that is aligned to its own size never straddles two pieces.
  char* address(size_t offset) const;

 private:
  int add_segment(size_t new_size, int file, uint64_t file_offset);

  Segments segments_;
  char* next_page_ = nullptr;
};

}  // namespace weft::runtime
