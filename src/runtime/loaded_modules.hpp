#pragma once

#include "wire/control.hpp"

namespace weft::runtime {

/// What the list of loaded modules says about this one.
struct LoadedModules {
  /// It comes before the dynamic loader in the program's own list, as only what was loaded at start can.
  bool precedes_loader;
  /// Its thread-local storage exists before its first use, as it does for all that was loaded at start.
  bool has_thread_storage;
  /// The control block of a module whose runtime has started and is of this version, if there is one.
  const wire::Control* started_control;
};

/// Takes the dynamic loader's lock, so it is not for signal handlers.
LoadedModules scan_loaded_modules();

}  // namespace weft::runtime
