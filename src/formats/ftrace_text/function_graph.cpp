// A line's time is rounded to microseconds, or missing, while its duration is in nanoseconds. So a call ends
// its duration after it began, and no event of a thread comes before the previous one.

#include "formats/ftrace_text/function_graph.hpp"

#include "base/text.hpp"

namespace weft::ftrace_text {
namespace {

/// For "! 200.936 us". The mark repeats its order of magnitude.
std::optional<int64_t> parse_call_duration(std::string_view cell) {
  cell = trim(cell);
  if (!cell.ends_with("us")) return {};
  cell = trim(cell.substr(0, cell.size() - 2));
  return parse_decimal(cell.substr(cell.find_last_of(" +!#*@$") + 1), 1000);
}

}  // namespace

void FunctionGraph::add_event(imported::Draft& draft, bool is_entry, std::string_view function,
                              size_t depth) {
  draft.name = is_entry ? "ftrace:funcgraph_entry" : "ftrace:funcgraph_exit";
  fields_.add_text("func", function);
  fields_.add_signed("depth", static_cast<int64_t>(depth));
  importer_.add(draft, fields_);
}

bool FunctionGraph::add(const Columns& columns, imported::Draft draft) {
  constexpr size_t indent_width = 2;
  std::string_view drawn = columns.rest;
  if (drawn.find('|') == std::string_view::npos) return false;
  const std::optional<int64_t> duration_ns = parse_call_duration(take_until(drawn, '|'));
  const size_t depth = std::max(drawn.find_first_not_of(' ') / indent_width, size_t{1}) - 1;
  drawn = trim(drawn);
  // These are the arrows around an interrupt.
  if (drawn.empty()) return true;
  const bool is_exit = drawn.starts_with('}');
  const size_t bracket = drawn.find('(');
  if (!is_exit && (bracket == std::string_view::npos || drawn.starts_with("/*"))) return false;

  Calls& calls = calls_[columns.tid > 0 ? columns.tid.value_or(0) : -1 - columns.cpu];
  int64_t& untimed_ns = untimed_ns_[columns.cpu];
  const int64_t line_ns = std::max(columns.time_ns.value_or(untimed_ns), calls.latest_ns);
  const auto after = [&](int64_t begin_ns) {
    return begin_ns + std::min(duration_ns.value_or(0), INT64_MAX - begin_ns);
  };
  while (!calls.open.empty() && calls.open.back().depth >= depth + (is_exit ? 1 : 0)) calls.open.pop_back();
  draft.time_ns = line_ns;
  if (!is_exit) {
    const std::string_view function = drawn.substr(0, std::min(bracket, drawn.find(' ')));
    add_event(draft, true, function, depth);
    const std::string_view code = trim(drawn.substr(0, drawn.find("/*")));
    if (code.find('{') != std::string_view::npos) {
      calls.open.push_back({depth, std::string(function), line_ns});
    } else {
      draft.time_ns = after(line_ns);
      add_event(draft, false, function, depth);
    }
  } else if (!calls.open.empty() && calls.open.back().depth == depth) {
    if (duration_ns) draft.time_ns = std::max(after(calls.open.back().begin_ns), calls.latest_ns);
    add_event(draft, false, calls.open.back().function, depth);
    calls.open.pop_back();
  } else {
    std::string_view tail = drawn.substr(1);
    tail = trim(tail);
    add_event(draft, false, take_prefix(tail, "/* ") ? take_until(tail, ' ') : "", depth);
  }
  calls.latest_ns = untimed_ns = draft.time_ns;
  return true;
}

}  // namespace weft::ftrace_text
