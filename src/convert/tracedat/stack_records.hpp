#pragma once

// ftrace keeps a stack in a record of its own, after the event's.

#include "convert/tracedat/record_layout.hpp"

namespace weft::convert {

/// `kind` is an index into stack_kinds. A kernel stack has the kernel's own layout. A user stack has no limit
/// of eight frames, and includes the text that trace-cmd prints, as only weft can name a program's addresses.
ftrace::EventFormat stack_format(size_t kind, unsigned long_bytes);

/// `record` has the common fields already.
void append_stack(const Job& job, const Event& event, size_t kind, unsigned long_bytes, ByteBuffer& record);

}  // namespace weft::convert
