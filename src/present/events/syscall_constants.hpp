#pragma once

// The names of system calls' constants and flags, as strace prints them.

#include "analysis/calls/signatures.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// Writes an argument of one of the kinds from `access_mode` on, by this machine's headers. `before` has the
/// call's first two arguments, which say what a protocol or a socket's option means.
void put_syscall_constant(Output& output, analysis::ArgumentKind kind, uint64_t bits,
                          const std::pair<uint32_t, uint32_t>& before = {});

/// In hexadecimal, but for 0.
void put_hex_or_zero(Output& output, uint64_t bits);

}  // namespace weft::present
