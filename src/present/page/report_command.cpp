#include "present/page/report_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

std::string shell_word(std::string_view word) {
  const auto is_ordinary = [](unsigned char byte) {
    return (byte < 0x80 && std::isalnum(byte) != 0) ||
           std::string_view("_-+./,:@").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_ordinary)) return std::string(word);
  // Control characters must not appear in a page, so they need the escapes of $'...'.
  const bool is_printable = escaped(put_plain, word) == word;
  std::string quoted = is_printable ? "'" : "$'";
  for (const unsigned char byte : word) {
    if (!is_printable && !is_ordinary(byte)) {
      quoted += fmt::format("\\{:03o}", byte);
    } else {
      quoted += byte == '\'' ? "'\\''" : std::string(1, static_cast<char>(byte));
    }
  }
  return quoted + "'";
}

/// The path in a form that cannot be taken for an option.
std::string as_operand(const std::string& path) { return path.starts_with('-') ? "./" + path : path; }

}  // namespace

std::string trace_arguments(const Reader& reader, const std::vector<std::string>& paths) {
  std::vector<std::string> words;
  if (std::ranges::any_of(reader.traces(), [](const TraceInfo& trace) { return trace.offset_ns != 0; })) {
    // A trace's offset includes the reader's own alignment of clocks, which the other command will make too.
    const Reader unshifted = Reader::open(paths);
    for (size_t index = 0; index < std::min(reader.traces().size(), unshifted.traces().size()); ++index) {
      const TraceInfo& trace = reader.traces()[index];
      const auto offset_ns =
          static_cast<int64_t>(static_cast<uint64_t>(trace.offset_ns) - unshifted.traces()[index].offset_ns);
      if (offset_ns != 0)
        words.push_back(fmt::format("--offset {}={}ns", shell_word(as_operand(trace.path)), offset_ns));
    }
  }
  for (const std::string& path : paths) words.push_back(shell_word(as_operand(path)));
  return fmt::format("{}", fmt::join(words, " "));
}

std::string report_command(int64_t begin_ns, int64_t end_ns) {
  Output text;
  text.put("weft report --begin ");
  text.put_seconds(begin_ns);
  text.put(" --end ");
  text.put_seconds(end_ns);
  return std::string(text.view());
}

}  // namespace weft::present
