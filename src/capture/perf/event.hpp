#pragma once

// perf_event_open, and what its refusals mean.

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// On CLOCK_MONOTONIC, as every event that shares a ring or a group must be.
perf_event_attr perf_attributes(uint32_t type, uint64_t config);

/// For a group's leader, or an event that stands alone. It starts at a launched program's exec, and otherwise
/// when it is enabled. To perf a running target is one thread, with those that it starts later.
void prepare_leader(perf_event_attr& attributes, const Target& target);
inline pid_t watched_id(const Target& target) { return target.kind == Target::system ? -1 : target.pid(); }

/// `tid` is -1 for whatever runs on the CPU. On failure errno says why.
Descriptor open_perf_event(const perf_event_attr& attributes, pid_t tid, int cpu, int leader = -1);

/// Whether the kernel lets us have such an event on ourselves. If not, errno says why.
bool can_open_perf_event(perf_event_attr attributes);

/// `what` completes "cannot record ".
Error perf_error(int code, const std::string& what);

}  // namespace weft::capture
