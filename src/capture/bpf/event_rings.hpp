#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>

#include "capture/bpf/records.h"

namespace weft::capture {

/// Reads the CPUs' rings of small records; see struct event_ring.
class EventRings {
 public:
  static size_t map_value_bytes(const settings& values) {
    return sizeof(event_ring) + values.ring_bytes + WEFT_RING_SPILL_BYTES;
  }

  /// Throws Error.
  EventRings(int map, const settings& values);

  /// Gives each record to `take`, and at most `most_records` of each ring. Returns whether it has emptied
  /// them.
  bool read(size_t most_records, const auto& take) {
    bool has_emptied = true;
    for (uint32_t index = 0; index < ring_count_; ++index)
      has_emptied &= read_ring(ring(index), most_records, take);
    return has_emptied;
  }

 private:
  static constexpr uint64_t prefetch_bytes = 2048, cache_line_bytes = 64;

  struct Unmapper {
    size_t size;
    void operator()(std::byte* bytes) const;
  };

  event_ring& ring(uint32_t index) const {
    return *reinterpret_cast<event_ring*>(memory_.get() + index * value_bytes_);
  }

  bool read_ring(event_ring& ring, size_t most_records, const auto& take) const {
    std::byte* const bytes = reinterpret_cast<std::byte*>(&ring + 1);
    __u64 position = ring.tail;
    for (; most_records != 0; --most_records) {
      auto* const stamp = reinterpret_cast<uint64_t*>(bytes + (position & (ring_bytes_ - 1)));
      const uint64_t size =
          std::atomic_ref(*stamp).load(std::memory_order_acquire) ^ salt_ ^ position << WEFT_STAMP_SIZE_BITS;
      if (size >= WEFT_RING_SPILL_BYTES) break;
      // Where a record lies is known only from the one before, so the CPU would fetch them one by one.
      for (uint64_t ahead = 0; ahead <= std::min(size, prefetch_bytes); ahead += cache_line_bytes)
        __builtin_prefetch(bytes + ((position + prefetch_bytes + ahead) & (ring_bytes_ - 1)));
      take(std::span(reinterpret_cast<const std::byte*>(stamp + 1), size));
      position += ring_bytes_of(size);
      // Each store takes the line from the programs.
      if (position - ring.tail >= ring_bytes_ / 16) release(ring, position);
    }
    release(ring, position);
    return most_records != 0;
  }

  static void release(event_ring& ring, __u64 position) {
    __atomic_store_n(&ring.tail, position, __ATOMIC_RELEASE);
  }

  uint64_t ring_bytes_, value_bytes_, salt_;
  uint32_t ring_count_;
  std::unique_ptr<std::byte, Unmapper> memory_;
};

}  // namespace weft::capture
