#include "runtime/threads.hpp"

#include <optional>

#include "runtime/definitions.hpp"
#include "runtime/mapped_ring.hpp"
#include "runtime/mapper.hpp"
#include "runtime/ring_mapping.hpp"
#include "runtime/slots.hpp"
#include "runtime/system.hpp"
#include "runtime/thread_exit.hpp"

namespace weft::runtime {

constinit ThreadStorage thread_storage{};

namespace {

/// How many events may be in progress on one thread, each interrupted by a signal handler with the next.
constexpr unsigned max_depth = 8;
/// How many threads each new thread checks for having ended. This keeps ended threads to a fraction of the
/// live ones.
constexpr unsigned threads_checked_per_start = 4;

__thread Writer* first_writer_storage;

/// The key for this module's thread-specific data, which is made on first use.
std::optional<pthread_key_t> thread_key() {
  if (thread_storage.key_plus_one.load(std::memory_order_acquire) == 0) {
    pthread_key_t key = 0;
    if (::pthread_key_create(&key, nullptr) != 0) return std::nullopt;
    if (uint32_t none = 0; !thread_storage.key_plus_one.compare_exchange_strong(none, key + 1))
      ::pthread_key_delete(key);
  }
  return thread_storage.key_plus_one.load(std::memory_order_relaxed) - 1;
}

bool set_first_writer(Writer* writer) {
  if (thread_storage.static_offset != 0) {
    static_first_writer() = writer;
    return true;
  }
  const std::optional<pthread_key_t> key = thread_key();
  return key && ::pthread_setspecific(*key, writer) == 0;
}

void free_chain(Process& process, Writer* first) {
  first->tid.store(0, std::memory_order_relaxed);
  for (Writer* next = first; next != nullptr;) {
    Writer& writer = *next;
    next = std::exchange(writer.next, nullptr);
    unbind_writer(writer);
    release_writer(writer);
    uint64_t top = process.free_top.load(std::memory_order_relaxed);
    do {
      writer.next_free.store(static_cast<uint16_t>(top), std::memory_order_relaxed);
    } while (!process.free_top.compare_exchange_weak(top, wire::next_stack_top(top, writer.index + 1U)));
  }
}

/// Frees the writers of a few threads that have ended. Returns whether there were any.
bool reap_threads(Process& process) {
  bool has_reaped = false;
  const uint32_t used = process.writers_used.load();
  for (uint32_t tries = used, checks = threads_checked_per_start; tries > 0 && checks > 0; --tries) {
    const uint32_t index = (process.next_to_reap.load(std::memory_order_relaxed) + 1) % used;
    process.next_to_reap.store(index, std::memory_order_relaxed);
    Writer& first = process.writer(index);
    uint32_t tid = first.tid.load(std::memory_order_acquire);
    if (tid == 0 || first.may_be_vfork_child) continue;
    --checks;
    // Another thread may have found the same.
    if (::syscall(SYS_tgkill, first.pid, tid, 0) == 0 || errno != ESRCH ||
        !first.tid.compare_exchange_strong(tid, 0))
      continue;
    free_chain(process, &first);
    has_reaped = true;
  }
  return has_reaped;
}

Writer* allocate_writer(Process& process) {
  for (uint64_t top = process.free_top.load(); static_cast<uint32_t>(top) != 0;) {
    Writer& writer = process.writer(static_cast<uint32_t>(top) - 1);
    const uint16_t below = writer.next_free.load(std::memory_order_relaxed);
    if (process.free_top.compare_exchange_weak(top, wire::next_stack_top(top, below))) return &writer;
  }
  for (uint32_t index = process.writers_used.load(); index < process.writers_mapped();) {
    if (!process.writers_used.compare_exchange_weak(index, index + 1)) continue;
    process.writer(index).index = static_cast<uint16_t>(index);
    return &process.writer(index);
  }
  return nullptr;
}

/// The id that the C library has on record for the calling thread, which a thread's CPU clock encodes.
uint32_t recorded_tid() {
  clockid_t clock = 0;
  return ::pthread_getcpuclockid(::pthread_self(), &clock) == 0 ? static_cast<uint32_t>(~(clock >> 3)) : 0;
}

bool belongs_to_this_thread(const Writer* first) {
  const uint32_t tid = first != nullptr ? first->tid.load(std::memory_order_relaxed) : 0;
  return tid != 0 && (!first->may_be_vfork_child || tid == own_tid());
}

Writer* start_thread(Process& process) {
  if (Writer* const borrowed = first_writer(); borrowed != nullptr && borrowed->tid != 0) {
    set_first_writer(nullptr);
    free_chain(process, borrowed);
  }
  reap_threads(process);
  Writer* const first = allocate_writer(process);
  if (first == nullptr) return nullptr;
  first->pid = own_pid();
  const uint32_t tid = own_tid();
  first->may_be_vfork_child = tid != recorded_tid();
  first->tid.store(tid, std::memory_order_release);
  if (set_first_writer(first)) return first;
  free_chain(process, first);
  return nullptr;
}

/// A signal handler that leaves by longjmp never finishes the event that it interrupted. Such an event is
/// recognised by its frame, which is no higher on the stack than the current one.
Writer* reclaim_abandoned_writer(Writer& first, uintptr_t frame) {
  stack_t alternate{};
  if (::syscall(SYS_sigaltstack, nullptr, &alternate) != 0 || (alternate.ss_flags & SS_ONSTACK) != 0)
    return nullptr;
  constexpr uintptr_t smallest_signal_frame = 512;
  Writer* reclaimed = nullptr;
  for (Writer* writer = &first; writer != nullptr; writer = writer->next) {
    const uint64_t busy_frame = writer->busy_frame();
    if (busy_frame == 0 || busy_frame > frame + smallest_signal_frame) continue;
    unbind_writer(*writer);
    release_writer(*writer);
    if (reclaimed == nullptr) reclaimed = writer;
  }
  return reclaimed;
}

Writer* find_spare_writer(Process& process, Writer& first, uintptr_t frame) {
  unsigned depth = 0;
  Writer* last = nullptr;
  for (Writer* writer = &first; writer != nullptr; last = writer, writer = writer->next) {
    if (writer->busy_frame() != 0) {
      ++depth;
    } else if (bound_ring(*writer) == nullptr) {
      unbind_writer(*writer);
      return writer;
    }
  }
  if (depth >= max_depth) return reclaim_abandoned_writer(first, frame);
  return last->next = allocate_writer(process);
}

Writer* reuse_writer(unsigned recorder, uintptr_t frame) {
  Writer* const first = first_writer();
  if (!belongs_to_this_thread(first)) return nullptr;
  for (Writer* writer = first; writer != nullptr; writer = writer->next) {
    if (writer->busy_frame() != 0) continue;
    // The writer is marked busy before its ring is checked, so that in between no signal handler can take it
    // and the ring cannot be unmapped.
    writer->state.store(frame, std::memory_order_relaxed);
    signal_fence();
    if (const MappedRing* const ring = bound_ring(*writer); ring != nullptr && ring->recorder == recorder)
      return writer;
    release_writer(*writer);
  }
  return nullptr;
}

/// The result of bind_new_writer.
struct Binding {
  Writer* writer = nullptr;
  MappedRing* ring = nullptr;  ///< Null if there is none yet.
  uint32_t chunks_mapped = 0;
  bool expects_free_slots = false;  ///< Whether the recorder will free those of threads that have ended.
};

Binding bind_new_writer(unsigned recorder, uintptr_t frame) {
  const BlockSignals signals;
  const RingGuard guard(own_pid());
  MappedRing* const ring = find_ring(recorder);
  if (ring == nullptr) return {};
  copy_definitions(*ring);
  const uint32_t chunks_mapped = ring->chunks_mapped.load(std::memory_order_acquire);
  Process& process = *ring->process;
  const uint32_t writers_mapped = process.writers_mapped();
  Writer* first = first_writer();
  if (!belongs_to_this_thread(first)) first = start_thread(process);
  Writer* const writer = first != nullptr ? find_spare_writer(process, *first, frame) : nullptr;
  if (writer != nullptr && bind_writer(*writer, *first, *ring)) {
    writer->state.store(frame);
    if (needs_tid_lookup(*ring, *writer->slot)) await_tid_lookup_at_exit(process, *first);
    return {writer, ring};
  }
  // A larger ring does not help a thread whose signal handlers are nested too deeply.
  const bool lacks_room = writer != nullptr || process.writers_used.load() >= writers_mapped;
  const bool has_ended_threads =
      writer != nullptr && (reap_threads(process) || static_cast<uint32_t>(process.free_top.load()) != 0);
  return {.ring = ring,
          .chunks_mapped = lacks_room ? chunks_mapped : ring->geometry.chunk_count,
          .expects_free_slots = check_recorder(*ring) && has_ended_threads};
}

}  // namespace

void use_static_thread_storage() {
  thread_storage.static_offset = reinterpret_cast<intptr_t>(&first_writer_storage) -
                                 reinterpret_cast<intptr_t>(__builtin_thread_pointer());
}

void release_process() {
  if (!close_rings()) return;
  if (const uint32_t key_plus_one = thread_storage.key_plus_one.exchange(0))
    ::pthread_key_delete(key_plus_one - 1);
}

Room acquire_writer(unsigned recorder, uintptr_t frame, bool may_wait, Writer*& writer) {
  writer = reuse_writer(recorder, frame);
  while (writer == nullptr) {
    const Binding binding = bind_new_writer(recorder, frame);
    writer = binding.writer;
    if (writer != nullptr) break;
    if (binding.ring == nullptr ? open_ring(recorder, false)
                                : grow_ring(*binding.ring, binding.chunks_mapped, may_wait)) {
      if (!has_job_ended()) return Room::being_mapped;
    } else if (may_wait && binding.expects_free_slots) {
      sleep_briefly();
    } else {
      return Room::none;
    }
  }
  return Room::found;
}

}  // namespace weft::runtime
