#include "cli/reading.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/messages.hpp"
#include "present/text/escapes.hpp"
#include "replay/log.hpp"

namespace weft::cli {
namespace {

constexpr uint64_t max_shown_warnings = 50;

}  // namespace

void print_trace_warning(const Warning& warning) {
  const std::string place =
      warning.offset ? fmt::format("{}, offset {}", warning.path, *warning.offset) : warning.path;
  print_warning(present::plain(fmt::format("{}: {}", place, warning.message)));
}

std::vector<Option> ReadingCommand::options() {
  std::vector<Option> all = own_options();
  for (Option& option : can_pick_events() ? selection_.options() : selection_.time_options())
    all.push_back(std::move(option));
  all.push_back(flag("--strict", "Exit with 1 if a trace is damaged or incomplete", is_strict_));
  return all;
}

void ReadingCommand::warn(const Warning& warning, present::Output& output) {
  is_damaged_ = is_damaged_ || warning.is_damage;
  if (++warning_count_ > max_shown_warnings) return;
  output.flush();
  print_trace_warning(warning);
}

int ReadingCommand::run(const std::vector<std::string>& operands) {
  check_options();
  std::signal(SIGPIPE, SIG_IGN);
  paths_ = operands.empty() ? std::vector<std::string>{"weft.trace"} : operands;
  if (follows() && paths_.size() > 1) throw UsageError{"only one trace can be followed"};
  Reader reader = follows() ? Reader::open_live(paths_[0]) : Reader::open(paths_);
  present::Output output(STDOUT_FILENO);
  uint64_t event_count = 0;
  try {
    reader.on_warning([&](const Warning& warning) { warn(warning, output); });
    selection_.apply(reader);
    event_count = read(reader, output);
    output.flush();
  } catch (const present::OutputClosed&) {
    return 0;
  }

  if (warning_count_ > max_shown_warnings) {
    print_warning(
        fmt::format("{} not shown", format_count_of(warning_count_ - max_shown_warnings, "more warning")));
  }
  if (event_count == 0 && is_damaged_ && !selection_.narrows()) {
    throw Error(EBADMSG, "no event could be read", "the trace is damaged", "copy or record it again");
  }
  if (event_count == 0) {
    print_note(!selection_.narrows() ? "the trace holds no events"
               : selection_.has_absolute_time()
                   ? "no event matches the selection; to count a time from the first event, write it as +1s"
                   : "no event matches the selection");
  }
  const auto traces = reader.traces();
  const bool is_complete =
      std::all_of(traces.begin(), traces.end(), [](const TraceInfo& trace) { return trace.complete; });
  return is_strict_ && (!is_complete || is_damaged_) ? 1 : 0;
}

void check_one_instruction_trace(const Reader& reader) {
  if (std::ranges::count_if(reader.traces(), replay::Log::exists_in, &TraceInfo::path) > 1)
    throw UsageError{"give one trace with instructions; 'weft diff' compares two"};
}

void with_standard_output(const std::function<void(present::Output&)>& print) {
  std::signal(SIGPIPE, SIG_IGN);
  present::Output output(STDOUT_FILENO);
  try {
    print(output);
    output.flush();
  } catch (const present::OutputClosed&) {
    return;
  }
}

}  // namespace weft::cli
