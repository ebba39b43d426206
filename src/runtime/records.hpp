#pragma once

// The general way to write an event to a ring: from chunk to chunk, with any clock, counting what is dropped.

#include "runtime/payload.hpp"
#include "runtime/state.hpp"

namespace weft::runtime {

/// What the fast path needs: a header, a size, and for each field a whole word.
constexpr ptrdiff_t fast_room_bytes =
    wire::record_header_bytes + sizeof(uint32_t) + wire::max_fields * sizeof(uint64_t);

/// `enable_word` is the site's, as it was when the event was found to be wanted by `seat`.
/// `entry_frame` is the canonical frame address of the call from the tracepoint.
void write_event(unsigned seat, uint64_t enable_word, const Payload& payload, const void* entry_frame);

inline void publish(Writer& writer, size_t bytes) {
  writer.published += static_cast<uint32_t>(bytes);
  writer.slot->published.store(writer.published, std::memory_order_release);
}

}  // namespace weft::runtime
