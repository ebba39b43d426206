#include "cli/format_options.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cctype>

#include "base/names.hpp"
#include "cli/command.hpp"
#include "symbols/binary.hpp"

namespace weft::cli {
namespace {

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

}  // namespace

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
    if (format.name == in_lower_case(name)) return format;
  }
  throw UsageError{fmt::format("'{}' is not a format; choose {}", name, format_choices())};
}

const OutputFormat& format_for_path(const std::string& path) {
  const std::string name = in_lower_case(symbols::base_name(path));
  for (const OutputFormat& format : convert::output_formats()) {
    for (const std::string_view pattern : format.file_names) {
      if (!pattern.empty() && glob_matches(pattern, name)) return format;
    }
  }
  struct stat status{};
  const bool is_folder = ::stat(path.c_str(), &status) == 0
                             ? S_ISDIR(status.st_mode)
                             : path != "-" && name.find('.') == std::string::npos;
  if (is_folder) return format_named("ctf");
  throw UsageError{
      fmt::format("the name '{}' does not say which format to write; give --to {}", path, format_choices())};
}

}  // namespace weft::cli
