#pragma once

// System calls in strace's words. What a pointer leads to is shown only where the trace has it.

#include "analysis/calls/syscall_tracker.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// `AT_FDCWD, "/etc/hosts", O_RDONLY|O_CLOEXEC`
void put_syscall_arguments(Output& output, const analysis::Syscall& call);
/// `3`, or `-1 ENOENT (No such file or directory)`. The call must have its exit.
void put_syscall_result(Output& output, const analysis::Syscall& call);
/// "ENOENT", for a call that failed.
std::string error_name(const analysis::Syscall& call);

}  // namespace weft::present
