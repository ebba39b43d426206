#pragma once

#include "wire/control.hpp"

namespace weft::runtime {

/// What the dynamic loader's list of modules says about the module that holds this copy of the runtime.
struct LoadedModules {
  /// The module comes before the dynamic loader in the main list, which proves that it was loaded at start.
  bool precedes_loader;
  /// Its thread-local storage exists before its first use, as it does for every module that was loaded at
  /// start.
  bool has_thread_storage;
  /// The control block of another module whose runtime has started and has this layout version; or null.
  const wire::Control* started_control;
};

/// Takes the dynamic loader's lock, so it is not for signal handlers.
LoadedModules scan_loaded_modules();

}  // namespace weft::runtime
