#pragma once

// A spill file takes the events for which a module's ring has no memory yet, so that they neither wait for a
// mapping nor are dropped. It is a memfd that the program sends with a Hello, appends to with one system call
// for each event, and closes once the memory is mapped.
//
//   entry:  SpillHeader | the site's description | a record as in wire/ring.hpp, whose tag names no site
//
// A header of zeroes says that events have been dropped for lack of room. They are counted in the ring.

#include "wire/ring.hpp"

namespace weft::wire {

/// Hello::version for a spill file.
constexpr uint32_t spill_version = 200 + layout_version;

constexpr uint32_t max_spill_bytes = 64U << 20;

struct SpillHeader {
  uint32_t description_bytes;
  uint32_t record_bytes;
  // As in a Slot.
  uint32_t pid;
  uint32_t tid;
  char name[thread_name_bytes];
};

}  // namespace weft::wire
