#include "cli/messages.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/files.hpp"

namespace weft::cli {
namespace {

void print_labelled(std::string_view label, std::string_view colour, std::string_view text) {
  std::string line = "weft: ";
  if (!label.empty()) {
    line += wants_colour(STDERR_FILENO) ? fmt::format("\033[{}m{}:\033[0m ", colour, label)
                                        : fmt::format("{}: ", label);
  }
  for (size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    const auto next = static_cast<unsigned char>(index + 1 < text.size() ? text[index + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // A C1 control, in UTF-8.
      line += fmt::format("\\u{:04x}", next);
      ++index;
    } else if ((byte < ' ' && byte != '\n') || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += text[index];
    }
  }
  line += '\n';
  // There is nowhere left to report a failure of stderr.
  static_cast<void>(write_all(STDERR_FILENO, line));
}

}  // namespace

bool wants_colour(int descriptor) {
  const char* const refusal = std::getenv("NO_COLOR");
  const char* const terminal = std::getenv("TERM");
  return ::isatty(descriptor) != 0 && (refusal == nullptr || *refusal == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void print_note(std::string_view text) { print_labelled({}, {}, text); }
void print_warning(std::string_view text) { print_labelled("warning", "1;33", text); }
void print_error(const Error& error) { print_labelled("error", "1;31", error.what()); }

}  // namespace weft::cli
