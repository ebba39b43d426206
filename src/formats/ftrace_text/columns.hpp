#pragma once

// The columns before an event's message. Those in brackets depend on the tracer's options.
//
//   [instance:]  comm-tid  [(pid)]  [cpu]  [flags]  time:  ...     the kernel's, and trace-cmd's
//                comm-tid  CPUflags  time:  ...                    the latency format
//   [time |]  cpu)  [comm-tid |]  [flags |]  [duration]  |  ...    the kernel's function_graph

#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::ftrace_text {

struct Columns {
  std::string_view instance, comm;  ///< `comm` is empty where the tracer did not know it.
  std::optional<int32_t> tid, pid;
  int32_t cpu = 0;
  std::optional<uint8_t> flags;  ///< As `common_flags`.
  std::optional<int64_t> time_ns;
  bool is_in_ticks = false;  ///< The time is a counter's, whose rate the text does not give.
  std::string_view rest;     ///< In a line of function_graph, it starts with the duration's column.
};

std::optional<Columns> parse_event_line(std::string_view line);
std::optional<Columns> parse_graph_line(std::string_view line);

/// Reads "comm-tid".
bool parse_task(std::string_view task, Columns& columns);
/// Reads a number that may have a fraction, in units of `unit_ns`, which is a power of ten.
std::optional<int64_t> parse_decimal(std::string_view text, int64_t unit_ns);

}  // namespace weft::ftrace_text
