#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft::analysis {

/// What goes above the outermost function of each stack.
enum class Grouping : uint8_t { none, thread, event };

/// Where a stack ends: in the kernel, in the last function of user space, or in the last of the user's own
/// code.
enum class Reach : uint8_t { kernel, user, own };

struct StackRequest {
  /// Patterns for the events to count. With none, the samples are counted, or if the trace declares none,
  /// every event with a stack.
  std::vector<std::string> events;
  /// An integer field to add up. Without one, samples count their time and other events 1.
  std::string weight_field;
  /// Patterns for kinds of span. If there are any, only what threads did inside those is counted.
  std::vector<std::string> spans;
  Grouping grouping = Grouping::none;
  Reach reach = Reach::kernel;

  // What the reader has selected. A wait or a span can begin or end outside that, so it may have to be
  // widened.
  int64_t begin_ns = INT64_MIN, end_ns = INT64_MAX;
  std::vector<int32_t> cpus;
  std::vector<int64_t> pids;

  bool overlaps(int64_t from_ns, int64_t to_ns) const { return from_ns <= end_ns && to_ns >= begin_ns; }
  bool has_cpu(std::optional<int32_t> cpu) const {
    return cpus.empty() || std::ranges::find(cpus, cpu) != cpus.end();
  }
};

}  // namespace weft::analysis
