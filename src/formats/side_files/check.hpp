#pragma once

// Finds side files that have been emptied or garbled. The code that reads them skips what it cannot parse, so
// the only other sign would be missing names and messages.

#include <string>
#include <vector>

#include <weft/event.hpp>

namespace weft::side_files {

/// Which of the kernel's tables a trace's events refer to. The others are not checked.
struct TableUse {
  bool stack_symbols = false;
  bool message_symbols = false;
  bool message_strings = false;
};

/// Returns a warning for each damaged file in a trace's `weft` folder. It reads only the first 64 KiB of
/// each. Unless the trace `is_complete`, a file may still be empty or end in half a line.
std::vector<Warning> check_folder(const std::string& folder, bool is_complete, TableUse use);

}  // namespace weft::side_files
