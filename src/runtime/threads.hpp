#pragma once

// Gives threads their writers, with no lock. The writers of ended threads are reclaimed when new threads
// start. A thread-exit destructor would not do: it could outlive the module's code, and later destructors can
// still have events.

#include <pthread.h>

#include "runtime/mapped_ring.hpp"

namespace weft::runtime {

/// Where each thread keeps its first writer. A module that dlopen loaded uses a key: static storage could
/// make dlopen fail, and dynamic storage calls malloc on first use, which a signal handler must not.
struct ThreadStorage {
  intptr_t static_offset;              ///< From the thread pointer; 0 if there is no static storage.
  std::atomic<uint32_t> key_plus_one;  ///< 0 until a thread has made the key.
};
extern __attribute__((visibility("hidden"))) ThreadStorage thread_storage;

void use_static_thread_storage();

inline Writer*& static_first_writer() {
  return *reinterpret_cast<Writer**>(static_cast<char*>(__builtin_thread_pointer()) +
                                     thread_storage.static_offset);
}

/// Null before the thread's first event. In a forked child it points to zeroes until then.
inline Writer* first_writer() {
  if (thread_storage.static_offset != 0) return static_first_writer();
  const uint32_t key_plus_one = thread_storage.key_plus_one.load(std::memory_order_acquire);
  return key_plus_one != 0 ? static_cast<Writer*>(::pthread_getspecific(key_plus_one - 1)) : nullptr;
}

/// Frees everything, unless a thread is in the middle of an event.
void release_process();

/// Finds a writer of the calling thread, marked busy with `frame` and holding a slot in the ring for
/// `recorder`.
Room acquire_writer(unsigned recorder, uintptr_t frame, bool may_wait, Writer*& writer);

inline void release_writer(Writer& writer, uint64_t state = 0) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  writer.state.store(state, std::memory_order_relaxed);
}

}  // namespace weft::runtime
