#include "cli/format_options.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/names.hpp"
#include "cli/command.hpp"
#include "symbols/binary.hpp"

namespace weft::cli {

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const OutputFormat& format : convert::output_formats()) names.emplace_back(format.name);
  return names;
}

std::string format_choices() {
  const std::vector<std::string> names = format_names();
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

const OutputFormat& format_named(std::string_view name) {
  for (const OutputFormat& format : convert::output_formats()) {
    if (format.name == name) return format;
  }
  throw UsageError{fmt::format("'{}' is not a format; choose {}", name, format_choices())};
}

const OutputFormat& format_for_path(const std::string& path) {
  const std::string_view name = symbols::base_name(path);
  for (const OutputFormat& format : convert::output_formats()) {
    for (const std::string_view pattern : format.file_names) {
      if (!pattern.empty() && glob_matches(pattern, name)) return format;
    }
  }
  struct stat status{};
  const bool is_folder = ::stat(path.c_str(), &status) == 0
                             ? S_ISDIR(status.st_mode)
                             : path != "-" && name.find('.') == std::string_view::npos;
  if (is_folder) return format_named("ctf");
  throw UsageError{
      fmt::format("the name '{}' does not say which format to write; give --to {}", path, format_choices())};
}

}  // namespace weft::cli
