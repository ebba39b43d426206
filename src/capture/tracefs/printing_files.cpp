#include "capture/tracefs/printing_files.hpp"

#include <fmt/core.h>

#include <cctype>

#include "base/files.hpp"
#include "formats/ftrace/kernel_symbols.hpp"

namespace weft::capture {
namespace {

/// More than a kernel has call sites that events name. It keeps the recorder's memory bounded.
constexpr size_t max_addresses = 100'000;

/// Splits at the commas that are outside strings and brackets.
std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (letter == '(' || letter == '{') ++depth;
    if (letter == ')' || letter == '}') --depth;
    if (letter != ',' || depth != 0) continue;
    parts.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  parts.push_back(text.substr(start));
  return parts;
}

/// For each argument that a printf format takes, whether it is shown as a symbol.
std::vector<bool> symbol_conversions(std::string_view format) {
  std::vector<bool> is_symbol;
  for (size_t at = format.find('%'); at < format.size(); at = format.find('%', at + 1)) {
    for (++at; at < format.size() && std::strchr("-+ #0123456789.*hlLzt", format[at]) != nullptr; ++at) {
      if (format[at] == '*') is_symbol.push_back(false);
    }
    if (at >= format.size() || format[at] == '%') continue;
    is_symbol.push_back(format[at] == 'p' && at + 1 < format.size() &&
                        std::strchr("sSfFB", format[at + 1]) != nullptr);
  }
  return is_symbol;
}

bool mentions(std::string_view argument, const ftrace::Field& field) {
  const std::string reference = "REC->" + field.name;
  for (size_t at = argument.find(reference); at != std::string_view::npos;
       at = argument.find(reference, at + 1)) {
    const size_t end = at + reference.size();
    if (end == argument.size() ||
        (std::isalnum(static_cast<unsigned char>(argument[end])) == 0 && argument[end] != '_'))
      return true;
  }
  return false;
}

}  // namespace

PrintingFiles::PrintingFiles(const Tracefs& tracefs, ctf_writer::TraceWriter& trace) : trace_(trace) {
  trace_.write_side_file("header_page", tracefs.top.read("events/header_page").value_or(""));
  trace_.write_side_file("printk_formats", tracefs.top.read("printk_formats").value_or(""));
}

void PrintingFiles::add_format(const KernelEvent& event) {
  trace_.write_side_file(fmt::format("formats/{}/{}", event.format.system, event.format.name),
                         event.format_text);
}

void PrintingFiles::add_address(uint64_t address) {
  if (addresses_.size() < max_addresses && addresses_.insert(address).second) unwritten_.push_back(address);
}

void PrintingFiles::write_symbols() {
  if (unwritten_.empty()) return;
  const ftrace::KernelSymbols symbols(read_file("/proc/kallsyms").value_or(""));
  const std::vector<uint64_t> addresses = std::exchange(unwritten_, {});
  const std::string earlier = read_file(trace_.path() + "/weft/kallsyms").value_or("");
  trace_.write_side_file("kallsyms", earlier + symbols.excerpt(addresses));
}

std::vector<ftrace::Field> symbol_fields(const ftrace::EventFormat& format) {
  const std::vector<std::string_view> arguments = split_arguments(format.print_format);
  const std::vector<bool> is_symbol = symbol_conversions(arguments[0]);
  std::vector<ftrace::Field> fields;
  for (size_t index = 0; index < is_symbol.size() && index + 1 < arguments.size(); ++index) {
    if (!is_symbol[index]) continue;
    for (const ftrace::Field& field : format.fields) {
      if (field.kind == ftrace::FieldKind::integer && mentions(arguments[index + 1], field))
        fields.push_back(field);
    }
  }
  return fields;
}

}  // namespace weft::capture
