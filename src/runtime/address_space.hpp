#pragma once

// Decides how much of its address space a program can spare for a ring.
//
// Every mapping counts against `ulimit -v`, used or not. So it does against `ulimit -l` in a call of
// mlockall(MCL_CURRENT), which fills whatever it may lock. A ring therefore starts small, and grows only as
// far as the recorder falls behind. If the program is seen to use mlockall, the ring never grows so far that
// the call would fail.

#include <cstdint>

namespace weft::runtime {

struct SpareSpace {
  uint64_t ready_bytes;  ///< What a ring can have before it needs it.
  uint64_t most_bytes;
};

/// For a ring that has `ring_bytes` already. Without `may_read_proc` it assumes a small program, unless the
/// program uses mlockall. The caller has claimed the mapper.
SpareSpace find_spare_space(uint64_t ring_bytes, bool may_read_proc);

/// Looks for mlockall in the libraries as well as in the executable. It takes the dynamic loader's lock.
void search_libraries_for_mlockall();

/// The soft limit.
uint64_t limit_of(int resource);

}  // namespace weft::runtime
