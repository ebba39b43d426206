#pragma once

// Takes chunks from a ring, with no lock, so that a signal handler can interrupt and do the same.

#include "runtime/link.hpp"

namespace weft::runtime {

constexpr uint32_t max_chunks_per_record = wire::max_payload_bytes / wire::chunk_bytes + 1;

/// Fills `chunks` with `count` of them, or takes none. With `may_wait` it fails only if the recorder is gone,
/// or if the ring cannot hold so many.
bool take_chunks(Link& link, uint32_t* chunks, uint32_t count, bool may_wait);

}  // namespace weft::runtime
