#pragma once

// What LTTng's traces say about code. LTTng-UST announces each program and library in a state dump, and in
// events when one is loaded later. Nothing has the kernel's symbols.

#include <functional>

#include "model/trace.hpp"

namespace weft::ctf {

/// Whether a trace with these types says what its processes had mapped.
bool has_state_dump(const std::deque<EventType>& types);

/// Makes the `ip` context, which is where a tracepoint was hit, a stack of one frame.
void use_ip_as_stack(EventType& type);

/// `open_again` gives a copy of the trace, whose streams nobody else is reading. It is empty if the trace has
/// no state dump.
std::unique_ptr<model::CodeSource> open_lttng_code(std::function<std::unique_ptr<model::Trace>()> open_again);

}  // namespace weft::ctf
