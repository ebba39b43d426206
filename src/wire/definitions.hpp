#pragma once

// Tracepoints that a module defines while it runs, through <weft/define.h>. Their sites lie one after another
// in an array that only grows, each at a multiple of 8 bytes, and are numbered after the compiled sites.
//
//   note "weft", type 2:  offsets to the module's word of recorders and to its Definitions
//   ring:                 | as wire/ring.hpp has it | a copy of Definitions::sites |
//
// A site is copied to a ring before any record refers to it, and RingHeader::definition_bytes counts what has
// been copied. So a recorder reads that count after a slot's `published`.
//
// Both sides set a defined site's enable bytes. The program adds a site and then reads the recorder slots; a
// recorder changes its slot and then reads the sites. One of them therefore sees what the other did.

#include "wire/ring.hpp"

namespace weft::wire {

constexpr uint32_t definitions_note_type = 2;

/// Each offset is relative to the address of the member that holds it.
struct DefinitionsNote {
  /// To an enable word in which every recorder's byte is set, whichever tracepoints its rules pick.
  int32_t recorders_offset;
  int32_t definitions_offset;
};

/// Hello::version for a ring that has the copy, which a recorder from before definitions then refuses.
constexpr uint32_t layout_version_with_definitions = 100 + layout_version;

constexpr uint32_t definitions_capacity = 512 * 1024;

/// The last site of a module that has run out of room. It stands for every tracepoint that did not fit.
constexpr char undefined_event[] = "weft:undefined";

struct Definitions {
  /// The bytes of finished sites in the low half, and their number in the high half.
  Atomic64 extent;
  alignas(Site) char sites[definitions_capacity];
};
static_assert(offsetof(Definitions, sites) == 8);

constexpr size_t defined_site_bytes(size_t description_bytes) {
  return (description_offset + description_bytes + alignof(Site) - 1) & ~(alignof(Site) - 1);
}

/// Where the copy starts in a ring's file: at a multiple of every page size in use.
inline uint64_t definitions_offset(const Geometry& geometry) {
  return (geometry.total_bytes() + 0xffff) & ~uint64_t{0xffff};
}

inline uint64_t ring_file_bytes(const Geometry& geometry, bool has_definitions) {
  return has_definitions ? definitions_offset(geometry) + definitions_capacity : geometry.total_bytes();
}

/// Set in every token of a defined span, and in no token of a WEFT_SPAN, which is an aligned address.
constexpr uint64_t defined_token_bit = 2;

}  // namespace weft::wire
