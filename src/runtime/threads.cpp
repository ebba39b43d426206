#include "runtime/threads.hpp"

#include <new>

#include "runtime/link.hpp"
#include "runtime/slots.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {

constinit ThreadStorage thread_storage{};

namespace {

/// How many events may be in progress on one thread, each interrupted by a signal handler with the next.
constexpr unsigned max_depth = 8;
/// Looked at for each new thread, which keeps the dead to a fraction of the living.
constexpr unsigned threads_checked_per_start = 4;

__thread Writer* first_writer_storage;
std::atomic<Process*> latest_process;

bool set_first_writer(Writer* writer) {
  if (thread_storage.static_offset != 0) {
    static_first_writer() = writer;
    return true;
  }
  if (!thread_storage.has_key.load(std::memory_order_relaxed)) {
    if (::pthread_key_create(&thread_storage.key, nullptr) != 0) return false;
    thread_storage.has_key.store(true, std::memory_order_release);
  }
  return ::pthread_setspecific(thread_storage.key, writer) == 0;
}

void free_chain(Process& process, Writer* writer) {
  while (writer != nullptr) {
    Writer* const next = writer->next;
    unbind_writer(*writer);
    process.free_writers = new (writer) Writer{.next = process.free_writers};
    writer = next;
  }
}

void reap_threads(Process& process, unsigned checks) {
  for (uint32_t looks = process.writers_used; looks > 0 && checks > 0; --looks) {
    process.next_to_reap = (process.next_to_reap + 1) % process.writers_used;
    Writer& first = process.writers[process.next_to_reap];
    if (first.tid == 0 || first.may_be_borrowed) continue;
    --checks;
    if (::syscall(SYS_tgkill, first.pid, first.tid, 0) != 0 && errno == ESRCH) free_chain(process, &first);
  }
}

Writer* allocate_writer(Process& process) {
  if (Writer* const writer = process.free_writers) {
    process.free_writers = writer->next;
    writer->next = nullptr;
    return writer;
  }
  return process.writers_used < Process::max_writers ? &process.writers[process.writers_used++] : nullptr;
}

/// The id that the C library has on record for the calling thread, which a thread's CPU clock encodes.
uint32_t recorded_tid() {
  clockid_t clock = 0;
  return ::pthread_getcpuclockid(::pthread_self(), &clock) == 0 ? static_cast<uint32_t>(~(clock >> 3)) : 0;
}

bool is_callers(const Writer* first) {
  return first != nullptr && first->tid != 0 && (!first->may_be_borrowed || first->tid == own_tid());
}

Writer* start_thread(Process& process) {
  if (Writer* const borrowed = first_writer(); borrowed != nullptr && borrowed->tid != 0) {
    set_first_writer(nullptr);
    free_chain(process, borrowed);
  }
  reap_threads(process, threads_checked_per_start);
  Writer* const first = allocate_writer(process);
  if (first == nullptr) return nullptr;
  first->pid = own_pid();
  first->tid = own_tid();
  first->may_be_borrowed = first->tid != recorded_tid();
  if (set_first_writer(first)) return first;
  free_chain(process, first);
  return nullptr;
}

/// A handler that leaves by longjmp never finishes the event that it interrupted. Such an event's frame is no
/// higher on the stack than ours.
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
    } else if (!is_bound(*writer)) {
      unbind_writer(*writer);
      return writer;
    }
  }
  if (depth >= max_depth) return reclaim_abandoned_writer(first, frame);
  return last->next = allocate_writer(process);
}

Writer* reuse_writer(unsigned seat, uintptr_t frame) {
  Writer* const first = first_writer();
  if (!is_callers(first)) return nullptr;
  for (Writer* writer = first; writer != nullptr; writer = writer->next) {
    if (writer->busy_frame() != 0) continue;
    // Marked before it is checked, so that neither a handler nor the retiring of its ring can come between.
    writer->state.store(frame, std::memory_order_relaxed);
    signal_fence();
    if (is_bound(*writer) && writer->link->seat == seat) return writer;
    release_writer(*writer);
  }
  return nullptr;
}

/// Sets `should_wait` instead of counting a loss, if that is allowed and the recorder can help.
Writer* prepare_writer(Process& process, unsigned seat, uintptr_t frame, bool& should_wait) {
  const bool may_wait = should_wait;
  should_wait = false;
  const Locked lock(process.lock);
  Link* const link = open_link(process, seat);
  if (link == nullptr) return nullptr;
  if (link->is_open.load(std::memory_order_relaxed)) {
    Writer* first = first_writer();
    if (!is_callers(first)) first = start_thread(process);
    if (Writer* const writer = first != nullptr ? find_spare_writer(process, *first, frame) : nullptr) {
      if (bind_writer(*writer, *first, *link)) {
        writer->state.store(frame, std::memory_order_relaxed);
        return writer;
      }
      reap_threads(process, threads_checked_per_start);
      // Only the slots of threads that have ended will ever come back.
      should_wait = may_wait && process.free_writers != nullptr;
    }
    if (!check_recorder(*link)) should_wait = false;
  }
  if (!should_wait) count_loss_without_slot(*link);
  return nullptr;
}

}  // namespace

void use_static_thread_storage() {
  thread_storage.static_offset = reinterpret_cast<intptr_t>(&first_writer_storage) -
                                 reinterpret_cast<intptr_t>(__builtin_thread_pointer());
}

Process* current_process() {
  Process* known = latest_process.load(std::memory_order_acquire);
  if (known != nullptr && known->is_ours) return known;
  // What a fork left of the parent's stays mapped: the thread that forked still points into it.
  auto* const process = static_cast<Process*>(
      map_memory(sizeof(Process), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
  if (process != nullptr && advise(process, sizeof(Process), MADV_WIPEONFORK)) {
    advise(process, sizeof(Process), MADV_NOHUGEPAGE);
    process->is_ours = true;
    if (latest_process.compare_exchange_strong(known, process)) return process;
  }
  unmap_memory(process, sizeof(Process));
  return known != nullptr && known->is_ours ? known : nullptr;
}

void release_process() {
  Process* const process = latest_process.load(std::memory_order_acquire);
  if (process == nullptr) return;
  for (uint32_t index = 0; index < process->writers_used; ++index) {
    if (process->writers[index].busy_frame() != 0) return;
  }
  if (thread_storage.has_key.exchange(false)) ::pthread_key_delete(thread_storage.key);
  latest_process.store(nullptr, std::memory_order_relaxed);
  close_links(*process);
  unmap_memory(process, sizeof(Process));
}

Writer* acquire_writer(unsigned seat, uintptr_t frame, bool may_wait) {
  if (Writer* const writer = reuse_writer(seat, frame)) return writer;
  Process* const process = current_process();
  if (process == nullptr) {
    report_failure(seat, ENOMEM);
    return nullptr;
  }
  for (bool should_wait = may_wait;; sleep_briefly()) {
    if (Writer* const writer = prepare_writer(*process, seat, frame, should_wait)) {
      await_recognition(*writer);
      return writer;
    }
    if (!should_wait) return nullptr;
  }
}

}  // namespace weft::runtime
