#pragma once

#include <string>
#include <vector>

namespace weft::cli {

/// Whether this user can use one source of events on this machine.
struct Finding {
  std::string name;
  bool is_available;
  std::string detail;
  std::string remedy;  ///< How to get what is missing; empty if nothing is.
};

/// Tries each source, and leaves nothing changed.
std::vector<Finding> examine_machine();

}  // namespace weft::cli
