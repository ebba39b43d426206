#pragma once

// What a CTF trace may ask of the reader. docs/reading.md links here.

#include <cstddef>
#include <cstdint>

namespace weft::ctf {

constexpr size_t max_metadata_bytes = size_t{64} << 20;
constexpr unsigned max_nesting = 100;
/// Fields and labels in all event classes together, with every alias written out.
constexpr size_t max_fields = 1'000'000;
/// Event classes that cannot be parsed. After more than this, the rest of the metadata is ignored.
constexpr size_t max_unreadable_events = 100;
constexpr uint64_t max_alignment_bits = uint64_t{1} << 24;
constexpr size_t max_packet_header_bytes = size_t{64} << 10;  ///< With the context.
constexpr size_t max_event_bytes = size_t{64} << 20;
/// Values in one event. An array of 8, 16, 32 or 64-bit numbers counts as one.
constexpr uint64_t max_event_values = 1'000'000;
/// Values in one event that take no room, such as empty structures.
constexpr uint64_t max_empty_values = 65'536;
constexpr unsigned max_folder_depth = 32;

}  // namespace weft::ctf
