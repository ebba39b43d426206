#pragma once

#include <sys/types.h>

#include <weft/error.hpp>

namespace weft::itrace {

/// Why the kernel would not let weft trace a thread, given ptrace's errno.
Error explain_attach_error(pid_t tid, int code);

}  // namespace weft::itrace
