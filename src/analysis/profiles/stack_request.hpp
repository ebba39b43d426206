#pragma once

#include <weft/profile.hpp>

namespace weft::analysis {

using Grouping = ProfileOptions::Grouping;
using Frames = ProfileOptions::Frames;

/// Which stacks a profiler counts, and how.
struct StackRequest {
  /// Patterns for the events to count. With none, the samples are counted, or if the trace declares none,
  /// every event with a stack.
  std::vector<std::string> events;
  /// An integer field to add up. Without one, samples count their time and other events 1.
  std::string weight_field;
  std::vector<std::string> spans;  ///< As ProfileOptions::spans.
  Grouping grouping = Grouping::none;
  Frames frames = Frames::all;
  bool wants_lines = false;  ///< As the symbolizer's option. Each line of a function then counts by itself.
};

}  // namespace weft::analysis
