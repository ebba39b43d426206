#include "formats/ftrace_text/line_reader.hpp"

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/ftrace/clocks.hpp"
#include "formats/ftrace_text/messages.hpp"
#include "formats/ftrace_text/syscall_arguments.hpp"
#include "formats/imported/atrace.hpp"
#include "formats/imported/tracepoint_names.hpp"
#include "formats/imported/utf8.hpp"

namespace weft::ftrace_text {
namespace {

constexpr size_t max_message_bytes = size_t{64} << 10;
constexpr std::string_view unreadable_lines = "lines that are no events", unknown_line = "unknown:line";

/// Whether a message can have newlines of its own. Otherwise a line that follows it is not part of it.
bool can_continue(std::string_view text) {
  text = trim(text);
  const std::string_view name = text.substr(0, text.find(':'));
  return name.ends_with("print") || name.ends_with("_stack") || name.ends_with("stack trace>") ||
         name == "bputs" || name == "tracing_mark_write";
}

/// Text that was copied from a web page has spaces that do not break.
std::string mend_line(std::string_view line) {
  std::string mended;
  for (const char byte : imported::as_utf8(line)) {
    mended += byte;
    if (mended.ends_with("\u00a0")) mended.replace(mended.size() - 2, 2, " ");
  }
  return mended;
}

/// Without the field that has the whole message, which a remnant of a field causes.
size_t count_named(const imported::Fields& fields) {
  return fields.count() - (fields.shape().ends_with("message") ? 1 : 0);
}

/// What a program wrote to trace_marker, if the text after the time is that.
std::optional<std::string_view> marker_in(std::string_view text) {
  if (take_prefix(text, "print:")) {
    // trace-cmd names the function that wrote it, or gives its address.
    const size_t colon = text.find(": ");
    return colon != std::string_view::npos ? text.substr(colon + 2) : trim(text);
  }
  if (take_prefix(text, "tracing_mark_write:") || take_prefix(text, "0:")) return trim(text);
  return {};
}

}  // namespace

/// Returns whether the line is a header or a report of lost events.
bool LineReader::add_remark(std::string_view line) {
  if (line.starts_with('#')) {
    // After a ring buffer has wrapped, the kernel marks where each CPU's events start.
    if (line.ends_with("buffer started ####")) importer_.note_overwriting();
    return true;
  }
  if (const size_t label = line.find("CPU:");
      label != std::string_view::npos && (line.ends_with("EVENTS DROPPED]") || line.ends_with(" EVENTS]"))) {
    end_event();
    Cpu& cpu = cpus_[static_cast<uint16_t>(leading_number(line.substr(label + 4)).value_or(0))];
    cpu.follows_loss = true;
    cpu.lost_events = number_after(line, line.ends_with(" EVENTS]") ? "[LOST" : "[");
    return true;
  }
  return line.starts_with("cpus=") || line.starts_with("version = ") || line.starts_with("TRACE:") ||
         line.starts_with("capturing trace") || (line.starts_with("CPU ") && line.ends_with(" is empty")) ||
         line.find_first_not_of("- \t") == std::string_view::npos;
}

void LineReader::add_line(std::string_view line, uint64_t offset) {
  while (line.ends_with('\r') || line.ends_with(' ') || line.ends_with('\t') || line.ends_with('\x1a'))
    line.remove_suffix(1);
  if (line.find('\0') != std::string_view::npos)
    return importer_.damage(offset, "a line has bytes that are not text, and is skipped");
  uint8_t bits = 0;
  for (const char letter : line) bits |= static_cast<uint8_t>(letter);
  const std::string mended = bits >= 0x80 ? mend_line(line) : std::string();
  if (!mended.empty()) line = mended;
  // An event is added once the next line shows that its message does not go on.
  if (const std::optional<Columns> columns = line.starts_with('#') ? std::nullopt : parse_event_line(line)) {
    end_event();
    if (columns->is_in_ticks && std::exchange(importer_.info().clock.base, "counter") != "counter")
      importer_.warn(std::string(ftrace::warning_of_ticks));
    text_ = line;
    const auto moved = [&](std::string_view part) {
      return part.empty() ? std::string_view()
                          : std::string_view(text_).substr(part.data() - line.data(), part.size());
    };
    Columns& own = columns_.emplace(*columns);
    for (std::string_view* part : {&own.instance, &own.comm, &own.rest}) *part = moved(*part);
  } else if (add_remark(trim(line))) {
    return;
  } else if (const std::optional<Columns> graph_columns = parse_graph_line(line)) {
    end_event();
    add_graph_line(*graph_columns);
  } else if (columns_ && can_continue(columns_->rest) && continuation_.size() < max_message_bytes) {
    continuation_.append("\n").append(line);
  } else {
    importer_.skip(unreadable_lines);
  }
}

/// `text` is what follows the time.
bool LineReader::is_whole_event(std::string_view text) {
  if (marker_in(text) || text.starts_with("funcgraph_") || text.starts_with('<')) return true;
  imported::Fields fields;
  const std::string_view name = describe(text, fields);
  if (name == "sched:sched_switch") return fields.shape().find("next_prio") != std::string_view::npos;
  const auto usual = fewest_fields_.find(name);
  return name != unknown_line && (usual == fewest_fields_.end() || count_named(fields) >= usual->second);
}

void LineReader::add_last_line(std::string_view line, uint64_t offset) {
  // An editor drops the last newline of a whole file too. So a line counts as cut only if that shows.
  const std::optional<Columns> columns = parse_event_line(line);
  if (columns) end_event();
  const bool is_whole =
      columns ? is_whole_event(trim(columns->rest))
              : add_remark(trim(line)) || parse_graph_line(line) || trim(line).starts_with("=>");
  is_whole ? add_line(line, offset) : importer_.damage(offset, "the file ends in the middle of a line");
}

imported::Draft LineReader::draft_of(const Columns& columns) {
  imported::Draft draft = {.time_ns = columns.time_ns.value_or(0),
                           .cpu = columns.cpu,
                           .author = imported::Author::kernel,
                           .order = ++event_count_};
  if (columns.tid) {
    draft.thread = importer_.threads.of_kernel(*columns.tid, columns.comm);
    if (columns.pid) importer_.threads.set_process(*columns.tid, *columns.pid);
  }
  Cpu& cpu = cpus_[columns.cpu];
  if (std::exchange(cpu.follows_loss, false)) {
    release(cpu.held);
    importer_.add_loss({.time_ns = draft.time_ns, .cpu = draft.cpu, .order = draft.order},
                       cpu.latest_ns.value_or(draft.time_ns), cpu.lost_events);
  }
  cpu.latest_ns = draft.time_ns;
  return draft;
}

void LineReader::add_graph_line(Columns columns) {
  Cpu& cpu = cpus_[columns.cpu];
  if (const size_t arrow = columns.rest.find(" => "); columns.rest.find('|') == std::string_view::npos) {
    if (arrow == std::string_view::npos) return importer_.skip("lines of a call graph that has no durations");
    parse_task(trim(columns.rest.substr(arrow + 4)), columns);
    cpu.tid = columns.tid;
    cpu.comm = columns.comm;
    return;
  }
  if (!columns.tid) {
    columns.tid = cpu.tid;
    columns.comm = cpu.comm;
  }
  has_untimed_lines_ |= !columns.time_ns;
  if (graph_.add(columns, draft_of(columns))) return;
  // Any other event is drawn as a comment.
  std::string_view comment = trim(columns.rest.substr(columns.rest.find('|') + 1));
  if (!columns.time_ns || !take_prefix(comment, "/* ") || !comment.ends_with(" */"))
    return importer_.skip("comments and other lines of the call graph");
  columns.rest = comment.substr(0, comment.size() - 3);
  add_event(columns);
}

void LineReader::end_event() {
  if (!columns_) return;
  Columns columns = *std::exchange(columns_, std::nullopt);
  if (!continuation_.empty()) columns.rest = continuation_.insert(0, columns.rest);
  add_event(columns);
  continuation_.clear();
}

/// `text` is what follows the time. Returns the event's name, which expires at the next call.
std::string_view LineReader::describe(std::string_view text, imported::Fields& fields) {
  const std::string_view word = text.substr(0, text.find_first_of(" (\t\n"));
  std::string_view message = trim(text.substr(word.size()));
  if (word.size() > 1 && word.ends_with(':')) {
    const std::string_view name = word.substr(0, word.size() - 1);
    if (full_names_.size() > imported::Catalogue::max_names) full_names_.clear();
    auto known = full_names_.find(name);
    if (known == full_names_.end()) known = full_names_.emplace(name, imported::tracepoint_name(name)).first;
    if (name == "function" && message.find('=') == std::string_view::npos) {
      fields.add_text("ip", take_until(message, ' '));
      if (take_prefix(message, "<-- ")) fields.add_text("parent_ip", message);
    } else {
      add_message_fields(known->second, message, fields);
    }
    return known->second;
  }
  if (take_prefix(message, "<-")) {
    fields.add_text("ip", word);
    fields.add_text("parent_ip", message);
    return "ftrace:function";
  }
  if (word.starts_with("sys_") && take_prefix(message, "-> ")) {
    name_.assign("syscalls:sys_exit_").append(word.substr(4));
    add_message_fields(name_, message, fields);
    return name_;
  }
  if (word.starts_with("sys_") && message.ends_with(')') && take_prefix(message, "(")) {
    add_syscall_arguments(message.substr(0, message.size() - 1), fields);
    return name_.assign("syscalls:sys_enter_").append(word.substr(4));
  }
  fields.add_text("message", text);
  return unknown_line;
}

void LineReader::add_event(const Columns& columns) {
  std::string_view text = trim(columns.rest);
  const imported::Draft draft = draft_of(columns);
  if (const bool is_kernel = text.starts_with("<stack trace") || text.starts_with("kernel_stack:");
      is_kernel || text.starts_with("<user stack trace") || text.starts_with("user_stack:"))
    return add_stack(is_kernel, text, draft);
  if (text.starts_with("funcgraph_")) {
    Columns graph_columns = columns;
    graph_columns.rest = text.substr(text.find(':') + 1);
    if (graph_.add(graph_columns, draft)) return;
  }
  HeldEvent& held = cpus_[columns.cpu].held;
  release(held);
  if (const std::optional<std::string_view> marker = marker_in(text)) {
    if (imported::add_atrace_marker(importer_, draft, *marker, held.fields)) return;
    held.name = "ftrace:print";
    held.fields.add_text("buf", *marker);
  } else {
    held.name = describe(text, held.fields);
    if (fewest_fields_.size() > imported::Catalogue::max_names) fewest_fields_.clear();
    size_t& fewest = fewest_fields_.try_emplace(held.name, SIZE_MAX).first->second;
    fewest = std::min(fewest, count_named(held.fields));
  }
  if (!columns.instance.empty()) held.fields.add_text("instance", columns.instance);
  if (columns.flags) held.fields.add_interrupt_flags(*columns.flags);
  held.draft = draft;
}

/// Each frame is like "=> do_syscall_64+0x5b/0x110", "=> do_syscall_64 (ffffffff813f2865)" or "=>
/// <7f85000db829>".
void LineReader::add_stack(bool is_kernel, std::string_view lines, imported::Draft draft) {
  std::vector<uint64_t> frames;
  while (!lines.empty() && frames.size() < imported::Fields::max_stack_frames) {
    std::string_view line = take_until(lines, '\n');
    const size_t arrow = line.find("=> ");
    if (arrow == std::string_view::npos) continue;
    line = trim(line.substr(arrow + 3));
    const bool is_address = take_prefix(line, "<") || line.starts_with("0x");
    const std::string_view word = line.substr(0, line.find_first_of(is_kernel ? " >+" : " >"));
    const std::optional<uint64_t> address = is_address ? parse_hexadecimal(word) : std::nullopt;
    frames.push_back(address ? *address : importer_.frame({is_kernel ? "[kernel]" : "[unknown]", word}));
  }
  HeldEvent& held = cpus_[draft.cpu].held;
  if (!held.name.empty() && held.draft.thread == draft.thread &&
      !std::exchange(is_kernel ? held.has_kernel_stack : held.has_user_stack, true))
    held.fields.add_stack(is_kernel, frames);
  draft.name = is_kernel ? "ftrace:kernel_stack" : "ftrace:user_stack";
  importer_.add(draft, fields_);
}

void LineReader::release(HeldEvent& held) {
  if (held.name.empty()) return;
  held.draft.name = held.name;
  importer_.add(held.draft, held.fields);
  held.name.clear();
  held.has_kernel_stack = held.has_user_stack = false;
}

void LineReader::finish() {
  end_event();
  for (auto& [number, cpu] : cpus_) release(cpu.held);
  if (has_untimed_lines_) {
    importer_.warn(
        "the call graph has no times, so each CPU's calls are laid end to end from 0 and only their "
        "durations "
        "are real; record with the option funcgraph-abstime");
  }
}

}  // namespace weft::ftrace_text
