#pragma once

#include <algorithm>
#include <cstring>

#include "capture/ring/shared_ring.hpp"

namespace weft::capture {

/// Reads the stream of bytes that one writer has published, and frees each chunk once it has been read.
class SlotBytes {
 public:
  SlotBytes(const SharedRing& ring, uint32_t slot_index) : ring_(ring), slot_(ring.view().slot(slot_index)) {}

  /// Looks at how much has been published. False if that is more than the ring could hold.
  bool refresh() {
    const uint32_t published = slot_.published.load(std::memory_order_acquire);
    if (published - consumed_ > uint64_t{ring_.view().geometry.chunk_count} * wire::chunk_bytes) return false;
    published_ = published;
    return true;
  }

  uint32_t available() const { return published_ - consumed_; }

  /// The published bytes that are left in the current chunk. The program can still change them.
  const char* position() const { return position_; }
  uint32_t contiguous() const { return std::min(available(), static_cast<uint32_t>(chunk_end_ - position_)); }
  /// How far from position() to prefetch: the same place in the next chunk, if the writer has left that too.
  ptrdiff_t prefetch_distance() const {
    if (available() - contiguous() < wire::chunk_bytes) return 1024;
    const uint32_t next = ring_.view().next_chunk(chunk_).load(std::memory_order_relaxed);
    return (ptrdiff_t{next} - chunk_) * wire::chunk_bytes;
  }
  void advance(uint32_t count) {
    position_ += count;
    consumed_ += count;
  }

  /// Copies `count` bytes, or skips them if `to` is null. False if there are fewer, or the chain is broken.
  bool read(char* to, uint32_t count) {
    if (count > available()) return false;
    while (count > 0) {
      if (position_ == chunk_end_ && !enter_next_chunk()) return false;
      const uint32_t part = std::min(count, contiguous());
      if (to != nullptr) to = static_cast<char*>(::mempcpy(to, position_, part));
      advance(part);
      count -= part;
    }
    return true;
  }

  /// Call this when the writer's thread has ended.
  void free_last_chunk() {
    if (chunk_end_ != nullptr) ring_.view().push_free_chunk(chunk_);
    position_ = chunk_end_ = nullptr;
  }

 private:
  bool enter_next_chunk() {
    const uint32_t next = (chunk_end_ == nullptr ? slot_.first_chunk : ring_.view().next_chunk(chunk_))
                              .load(std::memory_order_relaxed);
    if (next >= ring_.view().geometry.chunk_count) return false;
    free_last_chunk();
    chunk_ = next;
    position_ = ring_.chunk(next);
    chunk_end_ = position_ + wire::chunk_bytes;
    return true;
  }

  const SharedRing& ring_;
  const wire::Slot& slot_;
  const char* position_ = nullptr;
  const char* chunk_end_ = nullptr;
  uint32_t chunk_ = 0;
  uint32_t consumed_ = 0;
  uint32_t published_ = 0;
};

}  // namespace weft::capture
