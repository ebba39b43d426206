#pragma once

#include "unwind/stack_record.hpp"

namespace weft::unwind {

/// Writes the calling thread's stack as a stack record of at most `depth` frames, and returns its size.
/// `record` has stack_record_capacity(depth) bytes, of any alignment.
///
/// `callee_frame` is __builtin_dwarf_cfa() of a function that is still running: the stack starts in its
/// caller, with an address inside the call instruction.
///
/// It can run in a signal handler, takes no lock, keeps errno, and reads no page of a stack that it has not
/// found to be readable.
size_t write_own_stack(const void* callee_frame, size_t depth, char* record);

}  // namespace weft::unwind
