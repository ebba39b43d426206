#include "formats/ftrace_text/ftrace_text.hpp"

#include "base/text.hpp"
#include "formats/ftrace_text/line_reader.hpp"
#include "formats/imported/input.hpp"

namespace weft::ftrace_text {
namespace {

using imported::Input;

bool starts_page(std::string_view text) {
  return text.starts_with("<!DOCTYPE html") || text.starts_with("<html");
}

char line_end_of(std::string_view text) { return text.find('\n') != std::string_view::npos ? '\n' : '\r'; }

}  // namespace

bool has_signature(const std::string& path) {
  // systrace's page has its viewer before the text.
  constexpr size_t searched_bytes = size_t{128} << 10, searched_page_bytes = size_t{16} << 20;
  Input input(path, Input::Content::text);
  input.extend_to(searched_bytes);
  if (starts_page(input.window())) {
    input.extend_to(searched_page_bytes);
    return input.window().find("\n# tracer: ") != std::string_view::npos;
  }
  const char line_end = line_end_of(input.window());
  for (std::string_view rest = input.window(); !rest.empty();) {
    const std::string_view line = take_until(rest, line_end);
    if (line.find('\0') != std::string_view::npos) return false;
    if (line.starts_with("# tracer: ") || parse_event_line(line) || parse_graph_line(line)) return true;
  }
  return false;
}

std::unique_ptr<model::Trace> open(const std::string& path) {
  const auto importer = std::make_unique<imported::Importer>(path, "ftrace text");
  importer->info().clock.base = "local";
  importer->info().environment.emplace_back("tracer_name", "ftrace");
  LineReader reader(*importer);
  Input input(path, Input::Content::text);
  input.extend();
  const bool is_page = starts_page(input.window());
  bool is_in_text = !is_page;
  const char line_end = line_end_of(input.window());
  for (;;) {
    const size_t end = input.window().find(line_end);
    if (end == std::string_view::npos && input.extend()) continue;
    const std::string_view line = input.window().substr(0, end);
    if (is_page && line.starts_with("# tracer: ")) is_in_text = true;
    if (is_page && trim(line).starts_with("</script>")) is_in_text = false;
    if (input.is_full() && end == std::string_view::npos) {
      importer->damage(input.offset(), "a line is longer than 256 MiB, so the rest of the file is skipped");
    } else if (is_in_text) {
      end == std::string_view::npos ? reader.add_last_line(line, input.offset())
                                    : reader.add_line(line, input.offset());
    }
    if (end == std::string_view::npos) break;
    input.skip(end + 1);
  }
  reader.finish();
  return importer->finish();
}

}  // namespace weft::ftrace_text
