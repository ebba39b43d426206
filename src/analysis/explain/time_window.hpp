#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace weft::analysis {

struct TimeWindow {
  int64_t begin_ns, end_ns;

  int64_t length_ns() const { return end_ns - begin_ns; }
};

/// Its length is not positive if there is none.
inline TimeWindow overlap(TimeWindow one, TimeWindow other) {
  return {std::max(one.begin_ns, other.begin_ns), std::min(one.end_ns, other.end_ns)};
}

/// The same time, as windows that are in order and apart.
std::vector<TimeWindow> merge_windows(std::vector<TimeWindow> windows);

/// What is left of a window outside some holes, which are in order.
std::vector<TimeWindow> without(TimeWindow window, std::span<const TimeWindow> holes);

}  // namespace weft::analysis
