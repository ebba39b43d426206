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

/// Tells the recorder, once, that there is no ring and why. One that attached can read it from the seat, too.
void report_failure(unsigned seat, int code);

/// Calls a recorder without a ring, as is all that can be done with one of another layout version.
void announce(const wire::Invitation& invitation, int failure);

}  // namespace weft::runtime
