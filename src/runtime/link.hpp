#pragma once

// Makes rings and hands them to recorders. No descriptor is kept, so the program may close what it likes.

#include "runtime/state.hpp"

namespace weft::runtime {

/// The link for the recorder now in `seat`, which is made, or tried again, if it is not open. Null if the
/// seat is empty. The caller holds the process's lock.
Link* open_link(Process& process, unsigned seat);

/// Unmaps every ring. No writer may be in use.
void close_links(Process& process);

/// The time as the link's records give it.
uint64_t read_time(const Link& link);

/// Counts an event that has no slot to be counted in. The caller holds the process's lock.
void count_loss_without_slot(Link& link);

/// Whether the recorder may still drain the ring. If not, its tracepoints have been turned off.
bool check_recorder(Link& link);

/// Tells a recorder of another layout version that this program is here, so that it can tell the user.
void announce_version(const wire::Invitation& invitation);

}  // namespace weft::runtime
