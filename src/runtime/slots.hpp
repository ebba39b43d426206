#pragma once

// Ties writers to slots.

#include "runtime/state.hpp"

namespace weft::runtime {

/// Whether the writer has a slot in the ring of a recorder that is still seated.
inline bool is_bound(const Writer& writer) {
  return writer.link != nullptr &&
         writer.generation == writer.seat_generation->load(std::memory_order_relaxed);
}

/// False if every slot is taken. `first` is the first writer of the calling thread. The caller holds the
/// lock.
bool bind_writer(Writer& writer, const Writer& first, Link& link);

/// Hands the writer's slot and last chunk back to the recorder. The caller holds the lock.
void unbind_writer(Writer& writer);

/// A recorder in another pid namespace can learn a thread's id there only while the thread lives. This waits
/// for that, briefly, and never again once the recorder has failed to answer.
void await_recognition(Writer& writer);

void read_thread_name(char (&name)[wire::thread_name_bytes]);

}  // namespace weft::runtime
