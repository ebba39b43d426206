#pragma once

#include "capture/attach/loaded_modules.hpp"

namespace weft::capture {

/// As list_loaded_modules, in the order in which the dynamic loader looks for a symbol: the program, what was
/// preloaded, and then the rest as they were loaded. Throws Error.
std::vector<LoadedModule> list_modules_in_load_order(pid_t pid);

}  // namespace weft::capture
