#pragma once

// Allocates a ring's chunks. It takes no lock, so a signal handler can interrupt it and allocate too.

#include "runtime/mapped_ring.hpp"

namespace weft::runtime {

constexpr uint32_t max_chunks_per_record = wire::max_payload_bytes / wire::chunk_bytes + 1;

/// Fills `chunks` with `count` of them, or takes none. With `may_wait` it gives Room::none only if the
/// recorder is gone, or if the ring cannot hold so many.
Room take_chunks(MappedRing& ring, uint32_t* chunks, uint32_t count, bool may_wait);

}  // namespace weft::runtime
