#include "runtime/thread_exit.hpp"

#include <algorithm>

#include "runtime/ring_mapping.hpp"
#include "runtime/slots.hpp"
#include "runtime/system.hpp"
#include "runtime/threads.hpp"

namespace weft::runtime {
namespace {

/// glibc keeps the values of this many keys in each thread's descriptor, and allocates for the others.
constexpr pthread_key_t keys_without_allocation = 32;

/// A module that is never unloaded has only the middle one.
enum ExitKey : uint8_t { entering, waiting, leaving, exit_key_count };
pthread_key_t exit_keys[exit_key_count];
std::atomic<bool> has_exit_keys;

void on_thread_exit(void* first) {
  const KeepErrno keep;
  const BlockSignals signals;
  const RingGuard guard(own_pid());
  // Where the first writer is kept under a key, glibc may have cleared that key's value already.
  for (const Writer* writer = this_module.is_permanent ? first_writer() : static_cast<Writer*>(first);
       writer != nullptr; writer = writer->next) {
    if (MappedRing* const ring = bound_ring(*writer)) await_tid_lookup(*ring, *writer->slot);
  }
}

bool make_single_key(pthread_key_t limit) {
  if (::pthread_key_create(&exit_keys[waiting], on_thread_exit) != 0) return false;
  if (exit_keys[waiting] < limit) return true;
  ::pthread_key_delete(exit_keys[waiting]);
  return false;
}

auto as_destructor(int (*function)(sem_t*)) {
  return reinterpret_cast<void (*)(void*)>(reinterpret_cast<void (*)()>(function));
}

/// The keys come out of order only if another thread deletes one meanwhile.
bool make_three_keys() {
  void (*const destructors[])(void*) = {as_destructor(::sem_post), on_thread_exit,
                                        as_destructor(::sem_trywait)};
  unsigned count = 0;
  while (count < exit_key_count && ::pthread_key_create(&exit_keys[count], destructors[count]) == 0) ++count;
  if (count == exit_key_count && std::ranges::is_sorted(exit_keys)) return true;
  while (count-- > 0) ::pthread_key_delete(exit_keys[count]);
  return false;
}

bool has_living_thread(const Process& process) {
  for (uint32_t index = process.writers_used.load(); index-- > 0;) {
    const Writer& first = process.writer(index);
    const uint32_t tid = first.tid.load(std::memory_order_acquire);
    if (tid != 0 && tid != first.pid && tid != own_tid() && ::syscall(SYS_tgkill, first.pid, tid, 0) == 0)
      return true;
  }
  return false;
}

}  // namespace

// Half of the keys that need no allocation are left to the program, however many modules it has.
void reserve_exit_key() { has_exit_keys.store(make_single_key(keys_without_allocation / 2)); }

void make_exit_keys() {
  if (has_exit_keys.load()) return;
  has_exit_keys.store(this_module.is_permanent ? make_single_key(keys_without_allocation)
                                               : make_three_keys());
}

void await_tid_lookup_at_exit(Process& process, Writer& first) {
  // Such a thread may have another's keys.
  if (first.may_be_vfork_child || !has_exit_keys.load()) return;
  if (!this_module.is_permanent) {
    if (::pthread_setspecific(exit_keys[entering], &process.ending_threads) != 0) return;
    if (::pthread_setspecific(exit_keys[leaving], &process.ending_threads) != 0) {
      ::pthread_setspecific(exit_keys[entering], nullptr);
      return;
    }
  }
  ::pthread_setspecific(exit_keys[waiting], &first);
}

void delete_exit_keys() {
  // The count stays up if dlclose was called from a destructor whose key lies among the three.
  constexpr uint64_t timeout_ns = 1'000'000'000;
  if (!has_exit_keys.exchange(false)) return;
  ::pthread_key_delete(exit_keys[waiting]);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  Process* const process = current_process();
  if (process != nullptr) {
    const uint64_t deadline_ns = monotonic_ns() + timeout_ns;
    int count = 0;
    while (::sem_getvalue(&process->ending_threads, &count) == 0 && count > 0 && monotonic_ns() < deadline_ns)
      sleep_briefly();
  }
  ::pthread_key_delete(exit_keys[entering]);
  ::pthread_key_delete(exit_keys[leaving]);
  if (process != nullptr) process->must_stay_mapped = has_living_thread(*process);
}

}  // namespace weft::runtime
