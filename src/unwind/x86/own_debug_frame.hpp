#pragma once

#include "unwind/x86/own_modules.hpp"

namespace weft::unwind {

/// The rule from .debug_frame, which is not loaded, and so is read from the module's file at `path`. That
/// takes system calls and a search through the whole table. It is async-signal-safe and keeps errno.
Rule find_rule_in_file(const OwnModule& module, const char* path, uint64_t address);

}  // namespace weft::unwind
