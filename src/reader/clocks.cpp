#include "reader/clocks.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::reader {
namespace {

/// Why two traces' clocks may not count the same thing; empty if nothing says so.
std::string difference(const TraceInfo& trace, const TraceInfo& reference) {
  const Clock& own = trace.clock;
  const Clock& other = reference.clock;
  if (!own.identity.empty() && own.identity == other.identity && own.base == other.base) return {};
  if (own.base != other.base)
    return fmt::format("its clock is '{}' and the other's is '{}'", own.base, other.base);
  if (!own.identity.empty() && !other.identity.empty()) return "they are from different boots or machines";
  const std::string_view host = hostname_of(trace);
  const std::string_view other_host = hostname_of(reference);
  if (host.empty() || other_host.empty() || host == other_host) return {};
  return fmt::format("it is from '{}' and the other from '{}'", host, other_host);
}

}  // namespace

std::string_view hostname_of(const TraceInfo& trace) {
  for (const auto& [name, value] : trace.environment) {
    // perf calls it "host".
    if (name == "hostname" || name == "host") return value;
  }
  return {};
}

std::vector<Warning> align_clocks(std::span<TraceInfo> traces) {
  std::vector<Warning> warnings;
  const auto is_timed = [](const TraceInfo& trace) { return !trace.clock.base.empty(); };
  const auto first_timed = std::find_if(traces.begin(), traces.end(), is_timed);
  if (first_timed == traces.end()) return warnings;
  // Clocks that count from the epoch already agree. If a trace's clock does not, the others must be aligned
  // to it.
  const auto undated = std::find_if(traces.begin(), traces.end(), [&](const TraceInfo& trace) {
    return is_timed(trace) && !trace.clock.counts_from_epoch;
  });
  const TraceInfo& reference = undated != traces.end() ? *undated : *first_timed;

  for (TraceInfo& trace : traces) {
    if (!is_timed(trace)) {
      warnings.push_back(
          {trace.path, {}, "it has no clock, so its events cannot be placed among the others"});
    } else if (undated == traces.end() || &trace == &reference) {
      continue;
    } else if (const std::string reason = difference(trace, reference); !reason.empty()) {
      warnings.push_back(
          {trace.path,
           {},
           fmt::format(
               "its times cannot be compared with those of '{}', as {}; give it an offset to align them",
               reference.path, reason)});
    } else if (trace.clock.counts_from_epoch) {
      // Any other offset that a trace carries was put there to align it, and stays.
      trace.offset_ns = -std::max(trace.clock.origin_ns, -INT64_MAX);
    }
  }
  return warnings;
}

}  // namespace weft::reader
