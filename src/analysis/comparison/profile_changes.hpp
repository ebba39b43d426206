#pragma once

// Two recordings seldom have the same length, so profiles are compared by each function's share of the whole.
// Two builds are often in different files, so a function is known by its name alone.

#include "analysis/comparison/comparison.hpp"

namespace weft::analysis {

/// The functions whose own share of the samples changed beyond noise, by how much it grew.
std::vector<ShareChange> compare_shares(const Both<const Profile*>& profiles);

/// Two profiles as one tree, which has the calls of both.
struct DifferentialProfile {
  /// A node's weight is in proportion to the mean of its two shares.
  Profile merged;
  std::vector<Both<Profile::Counts>> counts;  ///< By node, in each of the two.

  double total_percent(uint32_t node, size_t side) const { return percent(counts[node][side].total, side); }
  /// By how many points the node's own share grew.
  double own_growth(uint32_t node) const {
    return percent(counts[node][1].self, 1) - percent(counts[node][0].self, 0);
  }
  double percent(uint64_t weight, size_t side) const {
    return 100 * static_cast<double>(weight) /
           static_cast<double>(std::max<uint64_t>(counts[0][side].total, 1));
  }
};

/// Throws Error if they do not measure the same thing.
DifferentialProfile merge_profiles(const Both<const Profile*>& profiles);

}  // namespace weft::analysis
