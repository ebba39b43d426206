#pragma once

// A stack as the analyses give it. It owns its text.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// A Frame that owns its text.
struct StackFrame {
  uint64_t address = 0;
  uint64_t module_address = 0;
  std::string symbol;
  /// The symbol without parameters and template arguments, or for want of one the module.
  std::string function;
  std::string module;
  std::string file;
  uint32_t line = 0;
  bool is_inlined = false;
};

struct CallStack {
  std::vector<StackFrame> user, kernel;  ///< Innermost first.
  /// The index in `user` of the innermost frame of the program's own code. Empty if there is none.
  std::optional<size_t> place;
  std::optional<size_t> caller;  ///< The next such frame outwards, if it is of another function.
};

}  // namespace weft
