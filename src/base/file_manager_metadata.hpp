#pragma once

#include <string_view>

namespace weft {

/// Whether a file has one of the names that a file manager leaves in each folder that it shows or copies.
inline bool is_file_manager_metadata(std::string_view name) {
  return name == ".DS_Store" || name.starts_with("._") || name == "Icon\r" || name == "Thumbs.db" ||
         name == "desktop.ini" || name == "Desktop.ini" || name.ends_with(":Zone.Identifier") ||
         name == ".directory";
}

}  // namespace weft
