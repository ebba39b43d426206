#pragma once

#include <array>

#include "convert/writer.hpp"

namespace weft::convert {

struct OutputFormat {
  enum class Form : uint8_t { text, binary, folder };

  std::string_view name;
  Form form;
  /// Globs for the file names that imply this format.
  std::array<std::string_view, 4> file_names;
  std::unique_ptr<Writer> (*make_writer)(const Job& job);
  /// The tools that open it.
  std::string_view next_step;
};

std::span<const OutputFormat> output_formats();

}  // namespace weft::convert
