#include "formats/ftrace_text/columns.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/whole_number.hpp"

namespace weft::ftrace_text {
namespace {

constexpr size_t npos = std::string_view::npos;
/// No column before the time lies further in.
constexpr size_t max_column = 160;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

std::string_view take_word(std::string_view& text) {
  const auto* const begin = std::find_if_not(text.begin(), text.end(), is_blank);
  const auto* const end = std::find_if(begin, text.end(), is_blank);
  text = {end, text.end()};
  return {begin, end};
}

/// The letters are for interrupts being off, a need to reschedule, and the kind of interrupt.
std::optional<uint8_t> parse_flags(std::string_view letters) {
  constexpr uint8_t irqs_off = 0x01, need_resched = 0x04, hard = 0x08, soft = 0x10, nmi = 0x40;
  if (letters.size() < 3 || letters.size() > 7 || is_digit(letters[0]) || letters.ends_with(':')) return {};
  // A real-time kernel has one more letter before that of the interrupt.
  const std::string_view context = letters.substr(2, 2);
  const auto has = [&](const char* any) { return context.find_first_of(any) != npos; };
  return (letters[0] == 'd' || letters[0] == 'D' ? irqs_off : 0) |
         (letters[1] == 'N' || letters[1] == 'n' ? need_resched : 0) | (has("hHZ") ? hard : 0) |
         (has("sH") ? soft : 0) | (has("zZ") ? nmi : 0);
}

/// Takes "12.000345:", a counter's "12345:" or the latency format's "345us+:".
bool take_time(std::string_view& text, Columns& columns) {
  const size_t colon = text.substr(0, max_column).find(':');
  if (colon == npos) return false;
  const std::string_view number = trim(text.substr(0, colon));
  const size_t unit = number.find("us");
  columns.is_in_ticks = unit == npos && number.find('.') == npos;
  columns.time_ns = unit != npos ? parse_decimal(number.substr(0, unit), 1000)
                                 : parse_decimal(number, columns.is_in_ticks ? 1 : 1'000'000'000);
  columns.rest = text.substr(colon + 1);
  // trace-cmd's --ts-diff adds the time since the previous event.
  if (columns.rest.starts_with(" (+")) take_word(columns.rest);
  return columns.time_ns.has_value();
}

/// `text` is all that comes before the CPU.
bool parse_thread(std::string_view text, Columns& columns) {
  constexpr size_t comm_width = 16;
  std::string_view task = trim(text);
  if (const size_t open = task.rfind('('); task.ends_with(')') && open != npos) {
    columns.pid = whole_number<int32_t>(trim(task.substr(open + 1, task.size() - open - 2)));
    task = trim(task.substr(0, open));
  }
  if (const size_t colon = task.find(": ");
      colon != npos && task.rfind('-') > comm_width && task.rfind('-') > colon) {
    columns.instance = task.substr(0, colon);
    task = trim(task.substr(colon + 1));
  }
  return parse_task(task, columns);
}

/// `cpu` is the CPU's number, and `after` what follows it.
std::optional<Columns> parse_around_cpu(std::string_view before, std::string_view cpu,
                                        std::string_view after) {
  Columns columns;
  const std::optional<uint16_t> number = whole_number<uint16_t>(cpu);
  if (!number) return {};
  columns.cpu = *number;
  std::string_view after_flags = after;
  columns.flags = parse_flags(take_word(after_flags));
  if (columns.flags) after = after_flags;
  return take_time(after, columns) && parse_thread(before, columns) ? std::optional(columns) : std::nullopt;
}

}  // namespace

std::optional<int64_t> parse_decimal(std::string_view text, int64_t unit_ns) {
  const std::optional<int64_t> whole = whole_number<int64_t>(take_until(text, '.'));
  if (!whole || *whole < 0 || *whole >= INT64_MAX / unit_ns) return {};
  int64_t ns = *whole * unit_ns;
  for (const char digit : text) {
    if (!is_digit(digit)) return {};
    ns += (digit - '0') * (unit_ns /= 10);
  }
  return ns;
}

bool parse_task(std::string_view task, Columns& columns) {
  const size_t dash = task.rfind('-');
  if (dash == npos) return false;
  columns.tid = whole_number<int32_t>(task.substr(dash + 1));
  columns.comm = task.substr(0, dash);
  if (columns.comm == "<...>") columns.comm = {};
  return columns.tid.has_value();
}

std::optional<Columns> parse_event_line(std::string_view line) {
  const std::string_view start = line.substr(0, max_column);
  // A thread's name can have brackets too.
  for (size_t open = start.find('['); open != npos; open = start.find('[', open + 1)) {
    const size_t close = start.find(']', open);
    if (close == npos) break;
    if (auto columns = parse_around_cpu(line.substr(0, open), line.substr(open + 1, close - open - 1),
                                        line.substr(close + 1)))
      return columns;
  }
  for (std::string_view rest = start; !rest.empty();) {
    const std::string_view word = take_word(rest);
    const size_t digits = word.find_first_not_of("0123456789");
    if (digits == 0 || digits == npos) continue;
    const auto at = static_cast<size_t>(word.data() - line.data());
    const auto columns =
        parse_around_cpu(line.substr(0, at), word.substr(0, digits), line.substr(at + digits));
    if (columns && columns->flags) return columns;
  }
  return {};
}

std::optional<Columns> parse_graph_line(std::string_view line) {
  Columns columns;
  const size_t close = line.substr(0, max_column).find(')');
  if (close == npos) return {};
  std::string_view start = line.substr(0, close);
  if (start.find('|') != npos) {
    columns.time_ns = parse_decimal(trim(take_until(start, '|')), 1'000'000'000);
    if (!columns.time_ns) return {};
  }
  const std::optional<uint16_t> cpu = whole_number<uint16_t>(trim(start));
  if (!cpu) return {};
  columns.cpu = *cpu;
  columns.rest = line.substr(close + 1);
  if (columns.rest.find('|') == npos)
    return columns.rest.find(" => ") != npos ? std::optional(columns) : std::nullopt;

  std::string_view rest = columns.rest;
  if (Columns task = columns; parse_task(trim(take_until(rest, '|')), task)) {
    columns = task;
    columns.rest = rest;
  }
  rest = columns.rest;
  const std::string_view cell = trim(take_until(rest, '|'));
  if (cell.find_first_of(" =<") == npos) columns.flags = parse_flags(cell);
  if (columns.flags) columns.rest = rest;
  return columns;
}

}  // namespace weft::ftrace_text
