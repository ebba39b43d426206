#pragma once

// Decides how much of its address space a program can spare for a ring.
//
// Every mapping counts against `ulimit -v`, whether or not it is used. It also counts against `ulimit -l`
// when the program calls mlockall(MCL_CURRENT), which populates all that it locks. A ring therefore starts
// small, and grows only as far as the recorder falls behind. If the program is seen to use mlockall, the ring
// never grows so far that the call would fail.

#include <cstdint>

namespace weft::runtime {

struct RingSizeLimits {
  uint64_t initial_bytes;  ///< How much of a ring may be mapped before it is needed.
  uint64_t max_bytes;
};

/// `ring_bytes` is what the ring has mapped so far. Without `may_read_proc` this assumes a small program,
/// unless the program uses mlockall. The caller has claimed the mapper.
RingSizeLimits find_ring_size_limits(uint64_t ring_bytes, bool may_read_proc);

/// Looks for mlockall in the libraries as well as in the executable. It takes the dynamic loader's lock.
void search_libraries_for_mlockall();

/// The soft limit of an RLIMIT_* resource.
uint64_t limit_of(int resource);

}  // namespace weft::runtime
