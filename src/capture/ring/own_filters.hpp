#pragma once

#include "wire/control.hpp"

namespace weft::capture {

/// This process's seccomp filters, which are a container's and so the program's too, if they allow the calls
/// by which a tracepoint avoids waiting. Otherwise none. A child process tries the calls.
wire::SafeFilters test_own_filters();

}  // namespace weft::capture
