#pragma once

// The runtime's private memory. It exists only once a recorder has appeared, and the kernel zeroes it in a
// forked child (MADV_WIPEONFORK), so no kind of fork needs a handler or can write into its parent's ring.
//
// A signal handler can fork in the middle of an event, so in the child a Writer can become all zeroes between
// any two instructions. Code that runs with signals unblocked first copies the members that it needs, and
// then checks that the Writer still has a ring.

#include <semaphore.h>

#include "runtime/memory.hpp"
#include "wire/ring.hpp"

namespace weft::runtime {

struct MappedRing;

/// Writes one slot. A thread has a chain of these, with one for each recorder and each level of signal
/// handler that interrupted an event. Only the first takes the fast path.
struct alignas(64) Writer {
  /// During an event, the address of the event's stack frame. Between events, the complement of the enable
  /// word for which the fast path is valid, or 0. So one comparison checks both that the writer is idle and
  /// that the fast path applies.
  std::atomic<uint64_t> state;
  /// When to check the thread's name and the recorder again. The checks are frequent enough that the five
  /// generation bits of an enable byte cannot wrap between two of them.
  uint64_t next_check_time;
  char* position;
  /// The fast path's end of the chunk, which leaves room for a header. Null if every event must take the slow
  /// path.
  char* fast_limit;
  /// The offset from the thread pointer to rseq's cpu_id; 0 if the thread has no rseq area.
  ptrdiff_t cpu_offset;
  wire::Slot* slot;
  /// Added to the low bits of `position`, it gives the count of bytes written.
  uint32_t position_bias;
  uint32_t span_count;

  uint32_t generation;
  uint32_t chunk;
  char* chunk_end;
  std::atomic<MappedRing*> ring;
  Writer* next;
  char name[wire::thread_name_bytes];
  uint32_t name_checks;
  uint16_t index;                   ///< Among the process's writers.
  std::atomic<uint16_t> next_free;  ///< The index of the one below it on the free stack, plus one.
  // The remaining members are used only in a thread's first writer.
  std::atomic<uint32_t> tid;  ///< Stored last, with release.
  uint32_t pid;
  /// glibc has another id on record for the thread, so this may be a vfork child that runs on its parent's
  /// thread-local storage.
  bool may_be_vfork_child;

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

  bool is_this_process;  ///< False in a forked child.
  /// The top of the stack of free writers, as wire::next_stack_top encodes it.
  wire::Atomic64 free_top;
  std::atomic<uint32_t> writers_used;
  std::atomic<uint32_t> next_to_reap;
  Segments writers;
  /// See thread_exit.hpp. glibc takes zeroes for a semaphore with a count of 0.
  sem_t ending_threads;
  /// The module is being unloaded, and a thread may be about to call the C library with `ending_threads`.
  bool must_stay_mapped;

  uint32_t writers_mapped() const { return static_cast<uint32_t>(writers.size() / sizeof(Writer)); }
  Writer& writer(uint32_t index) const {
    const Segments::Segment& segment = writers.at(index * sizeof(Writer));
    return *reinterpret_cast<Writer*>(segment.address + index * sizeof(Writer) - segment.begin);
  }
};

/// Null if this process has none yet.
Process* current_process();

// Only a job of the mapper, or the thread that has claimed the mapper, may call these.

/// Makes the current process if there is none, and gives it at least so many writers. Returns an errno, or 0.
int map_process(uint32_t writer_count);
void unmap_process();
/// Whether a thread is in the middle of an event for `ring`, or for any if that is null.
bool has_busy_writer(const Process& process, const MappedRing* ring);

}  // namespace weft::runtime
