#pragma once

// The runtime's private memory. It exists only once a recorder has appeared, and the kernel zeroes it in a
// forked child (MADV_WIPEONFORK), so no kind of fork needs a handler or can write into its parent's ring.
//
// A signal handler can fork in the middle of an event, so a Writer can turn to zeroes between any two
// instructions. Code that runs with signals unblocked copies what it needs, and only then checks that the
// Writer still has a link.

#include "runtime/memory.hpp"
#include "wire/ring.hpp"

namespace weft::runtime {

struct Link;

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
  /// From the thread pointer to where the kernel keeps the number of the thread's CPU; 0 if it does not.
  ptrdiff_t cpu_offset;
  wire::Slot* slot;
  /// Added to the low bits of `position`, it gives the count of bytes written.
  uint32_t position_bias;
  uint32_t span_count;

  uint32_t generation;
  uint32_t chunk;
  char* chunk_end;
  std::atomic<Link*> link;
  Writer* next;
  char name[wire::thread_name_bytes];
  uint32_t name_checks;
  uint16_t index;                   ///< Among the process's writers.
  std::atomic<uint16_t> next_free;  ///< The index of the one below it on the free stack, plus one.
  // These three are kept in the first of a chain alone.
  std::atomic<uint32_t> tid;  ///< Stored last, with release.
  uint32_t pid;
  /// The C library has another id for the thread, so this may be a vfork child on its parent's storage.
  bool may_be_borrowed;

  /// 0 unless an event is being written.
  uint64_t busy_frame() const {
    const uint64_t value = state.load(std::memory_order_relaxed);
    return value >> 63 == 0 ? value : 0;
  }
  uint32_t current_cpu() const {
    return *reinterpret_cast<const uint32_t*>(static_cast<char*>(__builtin_thread_pointer()) + cpu_offset);
  }
};
static_assert(sizeof(Writer) == 128);

struct Process {
  static constexpr uint32_t max_writers = 2 * wire::max_slots;

  bool is_ours;  ///< False in a forked child.
  /// As wire::RingHeader's, for writers.
  wire::Atomic64 free_top;
  std::atomic<uint32_t> writers_used;
  std::atomic<uint32_t> next_to_reap;
  Segments writers;

  uint32_t writers_mapped() const { return static_cast<uint32_t>(writers.size() / sizeof(Writer)); }
  Writer& writer(uint32_t index) const {
    const Segments::Segment& segment = writers.at(index * sizeof(Writer));
    return *reinterpret_cast<Writer*>(segment.address + index * sizeof(Writer) - segment.begin);
  }
};

/// Null if this process has none yet.
Process* current_process();

// These are for the mapper's jobs, and for whoever has claimed it.

/// Makes the current process if there is none, and gives it at least so many writers. Returns an errno, or 0.
int map_process(uint32_t writer_count);
void unmap_process();
/// Whether a thread is in the middle of an event for `link`, or for any if that is null.
bool has_busy_writer(const Process& process, const Link* link);

}  // namespace weft::runtime
