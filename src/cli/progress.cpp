#include "cli/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/units.hpp"
#include "cli/messages.hpp"

namespace weft::cli {
namespace {

constexpr uint64_t redraw_period_ns = 250'000'000;

bool is_in_foreground(pid_t session) {
  if (::getsid(0) == session) return ::tcgetpgrp(STDERR_FILENO) == ::getpgrp();
  // itrace's worker has left the session, so the terminal does not answer it. Its parent is still there.
  const std::string stat = read_file(proc_folder_of(::getppid()) + "/stat").value_or("");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped, group, foreground_group;
  fields >> skipped >> skipped >> group >> skipped >> skipped >> foreground_group;
  return fields && group == foreground_group;
}

/// A program that has put the terminal in raw mode is drawing on it.
bool terminal_is_free(pid_t session) {
  termios settings{};
  return is_in_foreground(session) && ::tcgetattr(STDERR_FILENO, &settings) == 0 &&
         (settings.c_lflag & ICANON) != 0;
}

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("/._-+", letter) != nullptr;
  };
  std::string text = word.starts_with('-') ? "./" : "";
  if (std::ranges::all_of(word, is_plain)) return text + word;
  text += '\'';
  for (const char letter : word) text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return text + '\'';
}

/// Whether no option has chosen events, so that it records all tracepoints and nothing else.
bool has_only_defaults(const capture::RecordingPlan& plan) {
  return !plan.checkpoints && plan.tracefs.empty() && plan.perf.empty() && !plan.tracepoints.empty() &&
         plan.tracepoints[0].tracepoints[0].pattern == "*";
}

}  // namespace

Progress::Progress()
    : is_terminal_(::isatty(STDERR_FILENO) != 0),
      start_ns_(monotonic_ns()),
      next_ns_(start_ns_ + redraw_period_ns) {
  const char* const terminal = std::getenv("TERM");
  if (terminal != nullptr && std::string_view(terminal) == "dumb") is_terminal_ = false;
}

void Progress::update(const capture::Recording& recording) {
  if (is_due()) show(describe_totals(recording.totals()));
}

bool Progress::is_due() {
  if (!is_terminal_ || monotonic_ns() < next_ns_) return false;
  next_ns_ = monotonic_ns() + redraw_period_ns;
  return true;
}

void Progress::show(const std::string& text) {
  winsize window{};
  if (!terminal_is_free(session_) || ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) return;
  const size_t columns = window.ws_col != 0 ? window.ws_col : 80;
  const std::string line = fmt::format("  weft: {} s, {}", (monotonic_ns() - start_ns_) / 1'000'000'000, text)
                               .substr(0, columns - 1);
  // It is drawn at the right edge, with the cursor put back, so that the program's own output stays whole.
  is_shown_ =
      write_all(STDERR_FILENO, fmt::format("\0337\033[K\033[{}G{}\0338", columns - line.size(), line));
}

void Progress::clear() {
  if (std::exchange(is_shown_, false)) static_cast<void>(write_all(STDERR_FILENO, "\033[K"));
}

std::string describe_totals(const capture::Totals& totals) {
  return fmt::format(
      "{}, {} lost, {}{}{}", format_count_of(totals.events, "event"), format_count(totals.lost),
      totals.overwritten != 0 ? format_count(totals.overwritten) + " overwritten, " : "",
      totals.omitted != 0 ? format_count(totals.omitted) + " omitted, " : "", format_size(totals.size_bytes));
}

std::string describe_spans(const capture::SpanTotals& spans) {
  return fmt::format("{}, {} slow, {} kept in detail", format_count_of(spans.count, "span"),
                     format_count(spans.slow), format_count(spans.kept));
}

std::string summarize(const capture::Recording& recording, const std::string& next_command,
                      const std::optional<TraceFile>& file) {
  capture::Totals totals = recording.totals();
  if (file) totals.size_bytes = file->size_bytes;
  const std::string& path = file ? file->path : recording.path();
  std::string text;
  if (totals.events == 0 && totals.lost == 0) {
    text = "the trace has no events.\n";
    for (const std::string& reason : recording.explain_silence()) text += "  " + reason + "\n";
    if (has_only_defaults(recording.plan()))
      text += "  To find out why a server or a command is slow, add --explain.\n";
  } else if (const std::string advice = recording.explain_losses(); !advice.empty()) {
    text = advice + '\n';
  }
  if (const std::optional<capture::SpanTotals> spans = recording.span_totals()) {
    if (spans->kept < spans->slow)
      text += "some slow spans were only counted; raise --keep-slower-than, or else --keep-per-hour\n";
    text += describe_spans(*spans) + "; ";
  }
  const bool is_default = path == capture::RecordingOptions().output_path;
  return text + fmt::format("{} in {}; next: weft {}{}", describe_totals(totals), path, next_command,
                            is_default ? "" : " " + quoted_for_shell(path));
}

void print_summary(const capture::Recording& recording, const std::string& next_command,
                   const std::optional<TraceFile>& file) {
  const std::string text = summarize(recording, next_command, file);
  const size_t last_break = text.rfind('\n');
  if (last_break != std::string::npos) print_warning(text.substr(0, last_break));
  print_note(text.substr(last_break + 1));
}

}  // namespace weft::cli
