#pragma once

#include <cstdint>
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
};

}  // namespace weft::analysis
