#include "formats/side_files/check.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/file_manager_metadata.hpp"
#include "base/files.hpp"
#include "base/plain_text.hpp"
#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/side_files/side_files.hpp"

namespace weft::side_files {
namespace {

constexpr size_t checked_bytes = size_t{64} << 10;

bool take_hexadecimal(std::string_view& line) {
  take_prefix(line, "0x");
  return whole_number<uint64_t>(take_until(line, ' '), 16).has_value();
}

bool is_mapping_line(std::string_view line) { return parse_mapping(line).has_value(); }

bool is_frame_line(std::string_view line) { return parse_frame(line).has_value(); }

/// "ffffffff81000000 T _stext"
bool is_symbol_line(std::string_view line) {
  return take_hexadecimal(line) && take_until(line, ' ').size() == 1 && !line.empty();
}

/// "0xffffffff82825f24 : "text""
bool is_string_line(std::string_view line) { return take_hexadecimal(line) && line.starts_with(':'); }

/// "SOURCE COUNT UNTIL_NS"
bool is_overwritten_line(std::string_view line) {
  take_until(line, ' ');
  return whole_number<uint64_t>(take_until(line, ' ')) && whole_number<int64_t>(trim(line));
}

/// For a file that is free text, or that a program wrote and weft only copied.
bool is_any_line(std::string_view /*line*/) { return true; }

struct FileRule {
  const char* pattern;  ///< For the path within the folder.
  bool (*is_valid_line)(std::string_view line);
  std::string_view consequence;
  /// Set for the kernel's tables. Those are empty if the recorder could not read them, which is no damage.
  bool TableUse::* is_used = nullptr;
};

/// The formats of events are checked where they are parsed, in formats/ftrace.
constexpr FileRule file_rules[] = {
    {"mappings/*", is_mapping_line, "user stacks may lack names"},
    {"perf-*.map", is_any_line, "JIT code has no names"},
    {frames_file, is_frame_line, "the frames of Python, Java and Node may lack names"},
    {kernel_symbols_file, is_symbol_line, "kernel stacks may lack names", &TableUse::stack_symbols},
    {"kallsyms", is_symbol_line, "kernel addresses may lack names", &TableUse::message_symbols},
    {"printk_formats", is_string_line, "messages may show addresses in place of the kernel's strings",
     &TableUse::message_strings},
    {"overwritten", is_overwritten_line, "overwritten events may go uncounted"},
    {"stopped", is_any_line, "it is not known why the recording was stopped early"},
    {"switches", is_any_line, "it is not known how fully the scheduler's events were recorded"},
};

std::optional<Warning> check_file(const std::string& path, const FileRule& rule, bool is_complete) {
  const auto warning = [&](std::string_view problem, bool is_damage) {
    return Warning{path, {}, fmt::format("{}, so {}", problem, rule.consequence), is_damage};
  };
  // O_NONBLOCK keeps a FIFO from blocking the open.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string bytes(checked_bytes, '\0');
  const ssize_t size = file ? ::pread(file.get(), bytes.data(), bytes.size(), 0) : -1;
  if (size < 0) return warning("it cannot be read", true);
  bytes.resize(size);
  const bool is_whole = is_complete && bytes.size() < checked_bytes;
  const std::string text = plain_text(std::move(bytes));

  bool is_blank = true;
  std::string_view rest = is_whole ? text : std::string_view(text).substr(0, text.rfind('\n') + 1);
  for (size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_until(rest, '\n');
    if (trim(line).empty()) continue;
    is_blank = false;
    if (!rule.is_valid_line(line)) return warning(fmt::format("its line {} cannot be parsed", number), true);
  }
  if (is_blank && is_whole) return warning("it is empty", rule.is_used == nullptr);
  return std::nullopt;
}

}  // namespace

std::vector<Warning> check_folder(const std::string& folder, bool is_complete, TableUse use) {
  std::vector<std::string> names = list_folder(folder);
  for (const std::string& name : list_folder(folder + "/mappings")) {
    if (!name.starts_with('.') && !is_file_manager_metadata(name)) names.push_back("mappings/" + name);
  }
  std::vector<Warning> warnings;
  for (const std::string& name : names) {
    for (const FileRule& rule : file_rules) {
      if (::fnmatch(rule.pattern, name.c_str(), 0) != 0 || (rule.is_used != nullptr && !(use.*rule.is_used)))
        continue;
      if (auto warning = check_file(fmt::format("{}/{}", folder, name), rule, is_complete))
        warnings.push_back(std::move(*warning));
    }
  }
  return warnings;
}

}  // namespace weft::side_files
