#pragma once

// The kernel's copy of a stack ends at the first page that the thread has never touched, such as the middle
// of a large buffer. Reading such a page from outside maps the shared page of zeros there, which costs the
// program no memory and lets later copies pass. Without the right to read the process, these do nothing.

#include <cstdint>

namespace weft::capture {

void fill_stack_holes(uint32_t pid, uint64_t begin, uint64_t end);

/// For the room that the first thread's stack has so far.
void fill_first_stack(uint32_t pid);

}  // namespace weft::capture
