#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace weft {

/// A stable sort that is quick for a few sorted runs, such as one from each CPU, on which std::sort is at its
/// slowest. `spare` keeps its memory between calls.
template <class Item>
void merge_runs(std::vector<Item>& items, std::vector<Item>& spare, auto key) {
  while (!std::ranges::is_sorted(items, {}, key)) {
    spare.clear();
    for (auto first = items.begin(); first != items.end();) {
      const auto middle = std::ranges::is_sorted_until(first, items.end(), {}, key);
      const auto last = std::ranges::is_sorted_until(middle, items.end(), {}, key);
      std::ranges::merge(first, middle, middle, last, std::back_inserter(spare), {}, key, key);
      first = last;
    }
    items.swap(spare);
  }
}

}  // namespace weft
