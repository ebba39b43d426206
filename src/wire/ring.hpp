#pragma once

// The ring buffer that one module of one process shares with one recorder. It is a sealed memfd, which the
// program creates and sends with a Hello, without waiting for an answer.
//
//   | RingHeader | Slot ... | next chunk, for each chunk | site descriptions | chunk ... |
//
// Each writer (a thread, or a signal handler that interrupted an event) owns a slot. Its records form one
// stream of bytes that continues from chunk to chunk, and Slot::published counts the bytes of its finished
// records. The recorder reads up to that count, and pushes each chunk that it has finished on the free stack.
//
//   slot:  free --program--> taken --recorder--> known --program, once the thread is gone--> closed
//          and from closed back to free when the recorder has read it all. To claim a free slot a thread
//          first makes it known, which the recorder ignores for a new slot, then fills it in and makes it
//          taken
//
//   record:  tag (4) | time (8) | a stack, as a field | the size of the fields (4) | fields
//   tag:     bits 0-11 the CPU, 12-29 the site, 30 whether there is a size, 31 a stack
//   field:   a scalar in its own size; anything else as its size in bytes (4), then those bytes
//   marker:  errno (4), the format as a field, then for each argument its value (8), and after a value that
//            is an address, the text there as a field (empty unless the format prints it)
//
// Neither side trusts what it reads here. The layout is the same for 32- and 64-bit programs.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "wire/control.hpp"

namespace weft::wire {

constexpr uint32_t chunk_bytes = 16 * 1024;
constexpr uint32_t max_chunks = 1U << 18;
constexpr uint32_t max_slots = 1U << 14;
constexpr uint32_t max_description_bytes = 64U << 20;
constexpr uint64_t max_buffer_bytes = uint64_t{2} << 30;

/// An event whose fields take more is counted as lost.
constexpr uint32_t max_payload_bytes = 256 * 1024;

constexpr uint32_t record_header_bytes = 12;
constexpr uint32_t tag_cpu_mask = 0xfff;
constexpr unsigned tag_site_shift = 12;
constexpr uint32_t tag_site_mask = 0x3ffff;
constexpr uint32_t tag_sized = 1U << 30;
constexpr uint32_t tag_stack = 1U << 31;

/// A site number that marks a change of thread name. The record's 16 bytes are the new name.
constexpr uint32_t rename_site = tag_site_mask;
constexpr size_t thread_name_bytes = 16;

/// A 64-bit atomic that is aligned to 8 bytes on 32-bit x86 too.
struct alignas(8) Atomic64 : std::atomic<uint64_t> {};

enum class SlotState : uint32_t { free, taken, known, closed };

struct Slot {
  std::atomic<SlotState> state;
  uint32_t pid;  ///< This and tid are in the program's own pid namespace.
  uint32_t tid;
  std::atomic<uint32_t> first_chunk;
  std::atomic<uint32_t> published;  ///< Stored with release, after the record. It wraps.
  std::atomic<uint32_t> lost_seen;  ///< The low bits of `lost` when the recorder last looked.
  char name[thread_name_bytes];
  Atomic64 lost;             ///< Stored with release, after the two times.
  Atomic64 first_lost_time;  ///< Of the first loss that the recorder has not seen.
  Atomic64 last_lost_time;
};

/// This slot holds no records. It counts the events lost by writers that got no slot, and by forked children
/// that cannot reach the recorder.
constexpr uint32_t shared_slot = 0;

/// The next value for the top of a lock-free stack: `entry` in the low half, and in the high half a count of
/// changes, which prevents the ABA problem.
inline uint64_t next_stack_top(uint64_t top, uint32_t entry) { return ((top >> 32) + 1) << 32 | entry; }

struct RingHeader {
  /// The index of the top free chunk plus one, as next_stack_top encodes it.
  alignas(64) Atomic64 free_top;
  alignas(64) std::atomic<uint32_t> slots_used;
  /// Written by the recorder as it drains: its CLOCK_MONOTONIC, in milliseconds.
  std::atomic<uint32_t> heartbeat_ms;
  /// Set by the recorder when it has finished.
  std::atomic<uint32_t> is_closed;
  /// Set by the program when it has concluded that the recorder is dead and has disabled its tracepoints.
  std::atomic<uint32_t> is_abandoned;
  /// Set by a writer that waits for the recorder, which clears it.
  std::atomic<uint32_t> is_awaited;
  /// Set by the program if it cannot spare the address space to grow the ring: the number of chunks that it
  /// has mapped. Otherwise 0.
  std::atomic<uint32_t> chunk_limit;
  /// Set until the program has mapped the ring and has added the events that it dropped before then to the
  /// shared slot's losses.
  std::atomic<uint32_t> is_unmapped;
  /// How much of the module's run-time definitions the ring holds; see wire/definitions.hpp.
  std::atomic<uint32_t> definition_bytes;

  /// `next` is the chunk's entry in the table of next chunks. If the other side keeps changing the stack,
  /// this gives up and leaks the chunk.
  void push_free_chunk(uint32_t chunk, std::atomic<uint32_t>& next) {
    uint64_t top = free_top.load(std::memory_order_relaxed);
    for (int attempt = 0; attempt < 10'000; ++attempt) {
      next.store(static_cast<uint32_t>(top), std::memory_order_relaxed);
      if (free_top.compare_exchange_strong(top, next_stack_top(top, chunk + 1), std::memory_order_release))
        return;
    }
  }
};

struct Geometry {
  uint32_t slot_count;
  uint32_t chunk_count;
  uint32_t description_bytes;

  static constexpr uint64_t slots_offset = sizeof(RingHeader);
  uint64_t next_chunks_offset() const { return slots_offset + uint64_t{slot_count} * sizeof(Slot); }
  uint64_t descriptions_offset() const {
    return next_chunks_offset() + uint64_t{chunk_count} * sizeof(uint32_t);
  }
  /// A multiple of every page size in use.
  uint64_t chunks_offset() const {
    return (descriptions_offset() + description_bytes + 0xffff) & ~uint64_t{0xffff};
  }
  uint64_t total_bytes() const { return chunks_offset() + uint64_t{chunk_count} * chunk_bytes; }
};

/// The message that comes with a ring. Its first three members keep their offsets in every version, so that
/// the recorder can report a mismatch.
struct alignas(8) Hello {
  uint32_t version;
  char token[token_length];
  uint32_t pid;
  Geometry geometry;
  uint32_t uses_counter;  ///< Times are the CPU's counter, not CLOCK_MONOTONIC.
  uint32_t is_in_other_pid_namespace;
  int32_t failure;          ///< If no ring comes with it, the errno that says why.
  int64_t clock_offset_ns;  ///< What the program's time namespace adds to CLOCK_MONOTONIC.
};

static_assert(sizeof(Slot) == 64 && sizeof(RingHeader) == 128 && sizeof(Hello) == 72);

/// The part of a ring that comes before its chunks, as the recorder has it mapped.
struct RingView {
  RingHeader* header;
  Geometry geometry;

  template <class Part>
  Part* at(uint64_t offset) const {
    return reinterpret_cast<Part*>(reinterpret_cast<char*>(header) + offset);
  }
  Slot& slot(uint32_t index) const { return at<Slot>(Geometry::slots_offset)[index]; }
  /// For a chunk in use, the same writer's next chunk. For a free chunk, the one below it on the free stack,
  /// plus one.
  std::atomic<uint32_t>& next_chunk(uint32_t chunk) const {
    return at<std::atomic<uint32_t>>(geometry.next_chunks_offset())[chunk];
  }

  void push_free_chunk(uint32_t chunk) const { header->push_free_chunk(chunk, next_chunk(chunk)); }
};

inline void add_shared_losses(RingHeader& header, uint64_t count, uint64_t first_time, uint64_t last_time) {
  Slot& slot = RingView{&header}.slot(shared_slot);
  if (static_cast<uint32_t>(slot.lost.load(std::memory_order_relaxed)) ==
      slot.lost_seen.load(std::memory_order_relaxed)) {
    slot.first_lost_time.store(first_time, std::memory_order_relaxed);
  }
  slot.last_lost_time.store(last_time, std::memory_order_relaxed);
  slot.lost.fetch_add(count, std::memory_order_release);
}

}  // namespace weft::wire
