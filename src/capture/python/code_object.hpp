#pragma once

#include <optional>
#include <span>
#include <string>

namespace weft::capture {

/// A str has one, two or four bytes for each of its code points.
std::string utf8_of(std::string_view characters, size_t width);

/// What names the frames of one of Python's code objects.
struct PythonCode {
  uint64_t id = 0;
  std::string name, file;  ///< In UTF-8.
  uint32_t first_line = 0;
  std::string line_table;  ///< co_linetable, or the start of it.

  /// From a python_code and its parts. Empty if they are cut short.
  static std::optional<PythonCode> parse(std::span<const std::byte> record);
  /// The line of the instruction at an offset in bytes; 0 beyond the table.
  uint32_t line_at(uint32_t offset) const;
};

}  // namespace weft::capture
