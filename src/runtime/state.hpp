#pragma once

// The runtime's private memory. It exists only once a recorder has appeared, and the kernel zeroes it in a
// forked child (MADV_WIPEONFORK), so no kind of fork needs a handler or can write into its parent's ring.

#include <atomic>

#include "wire/ring.hpp"

namespace weft::runtime {

/// This process's ring for one recorder.
struct Link {
  uint32_t generation;  ///< Of the seat that it belongs to.
  unsigned seat;
  std::atomic<bool> is_open;  ///< Whether the recorder has been sent the ring.
  bool uses_counter;
  bool awaits_recognition;  ///< Whether new threads wait for the recorder to learn their ids.
  wire::RingView ring;
  char* chunks;
  uint32_t buffer_chunks;
  std::atomic<uint32_t> chunks_used;
  std::atomic<uint32_t> chunks_accessible;
  std::atomic<uint32_t> slots_used;
  uint32_t next_slot;
  /// No connection is tried, for a ring or to see whether the recorder lives, before this time.
  std::atomic<uint64_t> next_attempt_ns;
  /// Events dropped while there was no ring to count them in.
  uint64_t unreported_losses;
  uint64_t first_unreported_time;
};

/// Writes one slot. A thread has a chain of these, with one for each recorder and each level of signal
/// handler that interrupted an event. Only the first takes the fast path.
struct alignas(64) Writer {
  /// While an event is being written, the address of its stack frame. Between events, the complement of the
  /// enable word for which the fast path is right, or 0. One comparison then does for both.
  std::atomic<uint64_t> state;
  /// When to look at the thread's name and at the recorder again. That is soon enough for the few bits of
  /// generation in an enable byte never to come round in between.
  uint64_t next_check_time;
  char* position;
  /// Leaves room for a header after it. Null if every event must take the general path.
  char* fast_limit;
  const volatile uint32_t* cpu;
  wire::Slot* slot;
  /// Added to the low bits of `position`, it gives the count of bytes written.
  uint32_t position_bias;

  uint32_t generation;
  const std::atomic<uint32_t>* seat_generation;
  char* chunk_end;
  uint32_t chunk;
  uint32_t name_checks;
  Link* link;
  Writer* next;
  char name[wire::thread_name_bytes];
  // These three are kept in the first of a chain alone.
  uint32_t pid;
  uint32_t tid;
  /// The C library has another id for the thread, so this may be a vfork child on its parent's storage.
  bool may_be_borrowed;

  /// 0 unless an event is being written.
  uint64_t busy_frame() const {
    const uint64_t value = state.load(std::memory_order_relaxed);
    return value >> 63 == 0 ? value : 0;
  }
};

struct Process {
  static constexpr uint32_t max_writers = sizeof(void*) == 8 ? 2 * wire::max_slots : 4096;
  /// A thread may still be using a link when its recorder has been replaced, so links are used in turn.
  static constexpr unsigned links_per_seat = 4;

  bool is_ours;  ///< False in a forked child.
  std::atomic<uint32_t> lock;
  Link links[wire::max_recorders][links_per_seat];
  Writer* free_writers;
  uint32_t writers_used;
  uint32_t next_to_reap;
  Writer writers[max_writers];
};

}  // namespace weft::runtime
