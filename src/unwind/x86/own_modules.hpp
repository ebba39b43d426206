#pragma once

#include "unwind/x86/tables.hpp"

namespace weft::unwind {

/// A module of this process. What it points to lasts until the module is unloaded.
struct OwnModule {
  uint64_t begin = 0;
  uint64_t size = 0;
  uint64_t bias = 0;
  /// Tells this module from an earlier one at the same address; 0 if nothing does.
  uint64_t identity = 0;
  const char* path = "";
  const char* build_id = nullptr;
  size_t build_id_size = 0;
  const void* segments = nullptr;
  size_t segment_count = 0;

  bool holds(uint64_t address) const { return address - begin < size; }
};

/// False if `address` is in no module. Like the next, it is async-signal-safe and keeps errno.
bool find_own_module(uint64_t address, OwnModule& module);

Rule find_own_rule(const OwnModule& module, uint64_t address);

}  // namespace weft::unwind
