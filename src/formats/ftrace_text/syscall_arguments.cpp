#include "formats/ftrace_text/syscall_arguments.hpp"

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/ftrace_text/messages.hpp"

namespace weft::ftrace_text {
namespace {

/// Numbers are hexadecimal, with or without "0x", except in an openat that has its flags by name.
std::optional<uint64_t> parse_argument(std::string_view text, bool has_named_flags) {
  if (!has_named_flags || text.starts_with("0x")) return parse_hexadecimal(text);
  return whole_number<uint64_t>(text, text.starts_with('0') ? 8 : 10);
}

/// For "68:69:0a".
std::string parse_bytes(std::string_view text) {
  std::string bytes;
  while (const std::optional<uint8_t> byte =
             whole_number<uint8_t>(trim(take_until(text, ':')).substr(0, 2), 16))
    bytes += static_cast<char>(*byte);
  return bytes;
}

/// The kernel escapes no quote, so the text ends only at one that the next argument follows.
std::string_view take_quoted(std::string_view& rest) {
  size_t end = 0;
  for (; (end = rest.find('"', end)) != std::string_view::npos; ++end) {
    std::string_view after = rest.substr(end + 1);
    take_prefix(after, "...");
    if (after.empty() || (take_prefix(after, ", ") && take_until(after, ' ').ends_with(':'))) break;
  }
  const std::string_view text = rest.substr(0, end);
  rest.remove_prefix(text.size());
  return text;
}

}  // namespace

void add_syscall_arguments(std::string_view arguments, imported::Fields& fields) {
  const bool has_named_flags = arguments.find(", flags: O_") != std::string_view::npos;
  while (!arguments.empty()) {
    const std::string_view name = trim(take_until(arguments, ':'));
    arguments = trim(arguments);
    const std::string_view value = arguments.substr(0, arguments.find_first_of(", "));
    arguments.remove_prefix(value.size());
    const std::optional<uint64_t> number = parse_argument(value, has_named_flags);
    number ? fields.add_address(name, *number) : fields.add_text(name, value);
    // A buffer has its bytes in brackets, and then a text with dots for those that cannot be printed.
    std::string contents = take_prefix(arguments, " (") ? parse_bytes(take_until(arguments, ')')) : "";
    const bool is_quoted = take_prefix(arguments, " \"");
    if (const std::string_view text = is_quoted ? take_quoted(arguments) : ""; contents.empty())
      contents = text;
    if (is_quoted) fields.add_text(std::string("__").append(name).append("_val"), contents);
    take_until(arguments, ',');
    // The kernel leaves out a mode that it ignores.
    if (has_named_flags && name == "flags" && arguments.empty()) fields.add_address("mode", 0);
  }
}

}  // namespace weft::ftrace_text
