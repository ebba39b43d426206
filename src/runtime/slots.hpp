#pragma once

// Binds writers to slots of a ring, with no lock.

#include "runtime/mapped_ring.hpp"
#include "runtime/module.hpp"

namespace weft::runtime {

/// The ring in which the writer has a slot, if its recorder is still attached; otherwise null.
inline MappedRing* bound_ring(const Writer& writer) {
  MappedRing* const ring = writer.ring.load(std::memory_order_relaxed);
  return ring != nullptr &&
                 writer.generation == recorder_slot(ring->recorder).generation.load(std::memory_order_relaxed)
             ? ring
             : nullptr;
}

// The callers of these two have blocked signals and hold a RingGuard.

/// False if every slot that is mapped is taken. `first` is the first writer of the calling thread.
bool bind_writer(Writer& writer, const Writer& first, MappedRing& ring);
/// Hands the writer's slot and last chunk back to the recorder.
void unbind_writer(Writer& writer);

// A recorder in an outer pid namespace has to look up a thread's id there, which it can do only while the
// thread lives. It gets the id of a process's main thread from the socket.

inline bool needs_tid_lookup(const MappedRing& ring, const wire::Slot& slot) {
  return ring.is_in_inner_pid_namespace && slot.tid != slot.pid;
}
/// Waits until the recorder has seen the slot: for at most 20 ms, and not at all if the recorder has been
/// silent since an earlier wait timed out.
void await_tid_lookup(MappedRing& ring, const wire::Slot& slot);
/// The same for every thread, before exit ends them all or dlclose unloads the module.
void await_all_tid_lookups();

void read_thread_name(char (&name)[wire::thread_name_bytes]);

}  // namespace weft::runtime
