#pragma once

// Ties writers to slots, with no lock.

#include "runtime/link.hpp"
#include "runtime/module.hpp"

namespace weft::runtime {

/// The link in whose ring the writer has a slot, if that recorder is still attached; otherwise null.
inline Link* bound_link(const Writer& writer) {
  Link* const link = writer.link.load(std::memory_order_relaxed);
  return link != nullptr &&
                 writer.generation == recorder_slot(link->recorder).generation.load(std::memory_order_relaxed)
             ? link
             : nullptr;
}

// The callers of these two have blocked signals and hold a LinkGuard.

/// False if every slot that is mapped is taken. `first` is the first writer of the calling thread.
bool bind_writer(Writer& writer, const Writer& first, Link& link);
/// Hands the writer's slot and last chunk back to the recorder.
void unbind_writer(Writer& writer);

/// A recorder in another pid namespace can learn a thread's id there only while the thread lives. This waits
/// for that, briefly, and not at all while the recorder has yet to answer an earlier thread.
void await_recognition(Link& link, const wire::Slot& slot);

void read_thread_name(char (&name)[wire::thread_name_bytes]);

}  // namespace weft::runtime
