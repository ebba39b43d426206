#pragma once

#include "convert/perfetto/tracks.hpp"

namespace weft::convert::perfetto {

/// Writes the functions of the instruction traces as nested slices, on a track below each thread's. Returns
/// how many.
uint64_t add_calls(const Job& job, Sequence& sequence, Tracks& tracks);

}  // namespace weft::convert::perfetto
