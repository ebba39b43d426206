#include "cli/recording_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "cli/context_options.hpp"

namespace weft::cli {
namespace {

constexpr uint64_t smallest_buffer_bytes = 4096;

uint64_t parse_buffer_bytes(const std::string& text) {
  const uint64_t size = parse_size_bytes(text);
  if (size < smallest_buffer_bytes)
    throw UsageError{fmt::format("--buffer {} is too small; the least is 4K", text)};
  return size;
}

}  // namespace

std::vector<Option> RecordingOptionParser::options() {
  using Text = const std::string&;
  std::vector<Option> options = {
      {"-o,--output", "PATH", "Where the trace goes (weft.trace, or x.dat); an earlier one becomes PATH.old",
       [this](Text path) { options_.output_path = path; }},
      {"--keep-free", "SIZE", "Stop when the disk has only this much left (a tenth of it, at most 1G)",
       [this](Text size) { options_.keep_free_bytes = parse_size_bytes(size); }},
      {"--explain", "", "Record what 'weft explain' needs: requests, scheduling, waits and CPU samples",
       [this](Text) { channel().explains = true; }},
      {"--no-requests", "", "With --explain, do not look for requests on sockets",
       [this](Text) { options_.finds_requests = false; }},
      {"-e,--event", "GLOB", "Record these kernel events: sched, sched_switch, 'sched:sched_*'",
       [this](Text pattern) { select(channel().kernel_events, pattern); }},
      {"--function-graph", "GLOB", "Record the kernel's calls in and below these functions, as nested spans",
       [this](Text pattern) { channel().graphed_functions.push_back(pattern); }},
      {"-u,--tracepoint", "GLOB", "Record only these of the program's own tracepoints",
       [this](Text pattern) { select(channel().tracepoints, pattern); }},
      {"--no-tracepoints", "", "Record none of the program's own tracepoints",
       [this](Text) { options_.records_tracepoints = false; }},
      {"--trust-seccomp", "",
       "Vouch that the program's seccomp filter allows the system calls of its tracepoints",
       [this](Text) { options_.trusts_seccomp = true; }},
      {"--filter", "EXPR", "Keep only what matches, of the -e or -u before it: 'id > 7 && item ~ \"t*\"'",
       [this](Text expression) { add_filter(expression); }},
      {"--channel", "NAME", "Start a group: the events and settings that follow belong to it",
       [this](Text name) { start_channel(name); }},
      {"--buffer", "SIZE", "The channel's buffer, for each process (256M) and, in the kernel, each CPU (16M)",
       [this](Text size) { channel().buffer_bytes = parse_buffer_bytes(size); }},
      {"--overwrite", "",
       "Keep only the channel's newest --buffer (64M) of events, in memory, until a snapshot or the end",
       [this](Text) { channel().overwrite = true; }},
      {"--blocking", "", "Make tracepoints wait for room, rather than lose events",
       [this](Text) { channel().blocking = true; }},
  };
  std::ranges::move(context_options(options_), std::back_inserter(options));
  return options;
}

void RecordingOptionParser::select(std::vector<capture::Selection>& selections, const std::string& pattern) {
  selections.push_back({.pattern = pattern});
  latest_selections_ = &selections;
}

void RecordingOptionParser::add_filter(const std::string& expression) {
  if (latest_selections_ == nullptr) throw UsageError{"--filter must follow the -e or -u that it applies to"};
  if (expression.empty()) throw UsageError{"--filter is empty"};
  std::string& filter = latest_selections_->back().filter;
  filter = filter.empty() ? expression : fmt::format("({}) && ({})", filter, expression);
}

void RecordingOptionParser::start_channel(const std::string& name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_allowed)) {
    throw UsageError{
        fmt::format("'{}' cannot name a channel; use up to 64 letters, digits, '_' and '-'", name)};
  }
  if (std::ranges::any_of(options_.channels, [&](const auto& other) { return other.name == name; })) {
    throw UsageError{fmt::format("there are two channels named '{}'", name)};
  }
  // The unnamed channel exists only if an option was given for it.
  if (options_.channels.size() == 1 && channel() == capture::ChannelOptions{}) options_.channels.clear();
  options_.channels.emplace_back().name = name;
  latest_selections_ = nullptr;
}

capture::RecordingOptions RecordingOptionParser::result() const {
  const bool picks_tracepoints = std::ranges::any_of(
      options_.channels, [](const auto& channel) { return !channel.tracepoints.empty(); });
  if (picks_tracepoints && !options_.records_tracepoints)
    throw UsageError{"-u and --no-tracepoints contradict each other"};
  if (!options_.finds_requests && !options_.explains())
    throw UsageError{"--no-requests goes with --explain; nothing else looks for requests"};
  check_contexts(options_);
  const auto is_named_explain = [](const auto& channel) {
    return channel.name == capture::explain_channel_name;
  };
  if (options_.explains() && std::ranges::any_of(options_.channels, is_named_explain))
    throw UsageError{"--explain makes a channel named 'explain'; give yours another name"};
  return options_;
}

}  // namespace weft::cli
