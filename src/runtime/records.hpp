#pragma once

// The slow path for writing an event to a ring. It crosses chunks, works with either clock, and counts
// dropped events.

#include "runtime/fast_bytes.hpp"
#include "runtime/payload.hpp"
#include "runtime/process.hpp"

namespace weft::runtime {

/// How far ahead a writer claims cache lines. They are still with the recorder's CPU, from the chunk's last
/// use.
constexpr size_t prefetch_bytes = 1024;

/// Claims as many lines ahead as a record has filled, but for the first, which its writer claims as it
/// starts.
inline void prefetch_after_record(const char* end, size_t size) {
  for (size_t offset = 64; offset < size && offset <= prefetch_bytes; offset += 64)
    prefetch_for_writing(end + prefetch_bytes - offset + 64);
}

/// What the fast path needs besides a word for each field: a header and a size.
constexpr ptrdiff_t fast_room_bytes = wire::record_header_bytes + sizeof(uint32_t);

/// Writes an event for one recorder. `enable_word` is the value that the caller read from the site.
/// `entry_frame` is the canonical frame address of the call from the tracepoint.
void write_event(unsigned recorder, uint64_t enable_word, const Payload& payload, const void* entry_frame);

inline uint32_t low_bits(const char* address) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(address));
}

}  // namespace weft::runtime
