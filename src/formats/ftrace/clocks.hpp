#pragma once

#include <string_view>

namespace weft::ftrace {

/// Whether one of ftrace's clocks counts something other than nanoseconds.
inline bool counts_ticks(std::string_view clock) {
  return clock == "counter" || clock == "uptime" || clock == "x86-tsc" || clock == "ppc-tb";
}

constexpr std::string_view warning_of_ticks =
    "its clock counts ticks of unknown length, and each is shown as a nanosecond; for true durations, record "
    "with the clock 'local' or 'mono'";

}  // namespace weft::ftrace
