#include "analysis/explain/time_window.hpp"

namespace weft::analysis {

std::vector<TimeWindow> merge_windows(std::vector<TimeWindow> windows) {
  std::ranges::sort(windows, {}, &TimeWindow::begin_ns);
  std::vector<TimeWindow> merged;
  for (const TimeWindow& window : windows) {
    if (merged.empty() || window.begin_ns > merged.back().end_ns) merged.push_back(window);
    merged.back().end_ns = std::max(merged.back().end_ns, window.end_ns);
  }
  return merged;
}

std::vector<TimeWindow> without(TimeWindow window, std::span<const TimeWindow> holes) {
  std::vector<TimeWindow> pieces;
  for (auto hole = std::ranges::upper_bound(holes, window.begin_ns, {}, &TimeWindow::end_ns);
       hole != holes.end() && hole->begin_ns < window.end_ns; ++hole) {
    if (hole->begin_ns > window.begin_ns) pieces.push_back({window.begin_ns, hole->begin_ns});
    window.begin_ns = hole->end_ns;
  }
  if (window.length_ns() > 0) pieces.push_back(window);
  return pieces;
}

}  // namespace weft::analysis
