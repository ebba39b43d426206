#pragma once

#include <cstdint>

namespace weft::capture {

/// The clock of tracefs's and perf's timestamps: CLOCK_MONOTONIC without the shift of a time namespace.
uint64_t kernel_clock_ns();
/// What to add to such a time to get the recorder's CLOCK_MONOTONIC, modulo 2^64.
uint64_t time_namespace_shift_ns();

/// The CPU time that the calling thread has used.
uint64_t thread_cpu_ns();

}  // namespace weft::capture
