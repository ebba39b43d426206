#pragma once

#include "convert/writer.hpp"

namespace weft::cli {

struct OutputFormat {
  enum class Form : uint8_t { text, binary, folder };

  std::string_view name;
  Form form;
  /// Globs for the last part of a path.
  std::array<std::string_view, 4> file_names;
  std::unique_ptr<convert::Writer> (*make_writer)(const convert::Job& job);
  /// What to do with the result.
  std::string_view next_step;
};

std::vector<std::string> format_names();

// These throw UsageError.
const OutputFormat& format_named(std::string_view name);
const OutputFormat& format_for_path(const std::string& path);

}  // namespace weft::cli
