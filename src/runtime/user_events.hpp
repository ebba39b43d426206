#pragma once

// The module's tracepoints as the kernel's user events, for trace-cmd and perf.

#include "runtime/payload.hpp"

namespace weft::runtime {

/// Registers every site, if user_events_data can be opened. Otherwise it leaves no trace of having tried.
void start_user_events();

/// Unregisters them: the kernel would go on changing bits in whatever is mapped there next.
void stop_user_events();

void write_user_event(const Payload& payload);

}  // namespace weft::runtime
