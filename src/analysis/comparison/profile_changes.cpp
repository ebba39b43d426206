#include "analysis/comparison/profile_changes.hpp"

#include <algorithm>

#include "analysis/comparison/noise.hpp"
#include "analysis/profiles/call_tree.hpp"
#include "base/error.hpp"
#include "symbols/binary.hpp"

namespace weft::analysis {

std::vector<ShareChange> compare_shares(const Both<const Profile*>& profiles) {
  constexpr Percentile share_rule = {.least_rate_ratio = 1.25};
  constexpr double least_points = 2;
  std::map<std::string, ShareChange> by_name;
  for (const size_t side : {0, 1}) {
    for (const Profile::Function& function : profiles[side]->functions) {
      ShareChange& change = by_name[function.name];
      change.name = function.name;
      change.module = symbols::base_name(function.module);
      change.ns[side] += function.counts.self;
      change.percent[side] = 100 * static_cast<double>(change.ns[side]) /
                             static_cast<double>(std::max<uint64_t>(profiles[side]->total(), 1));
    }
  }
  const auto growth = [](const ShareChange& change) { return change.percent[1] - change.percent[0]; };
  std::vector<ShareChange> changes;
  for (const auto& entry : by_name) {
    const ShareChange& change = entry.second;
    const auto samples_in = [&](size_t side) {
      const auto count = static_cast<double>(profiles[side]->tree[0].counts.count);
      return Exceedances{count * change.percent[side] / 100, count};
    };
    const size_t larger = growth(change) > 0 ? 1 : 0;
    // A function that took the same time has only been diluted by the others.
    const bool is_same = std::max(change.ns[0], change.ns[1]) / 10 >
                         std::max(change.ns[0], change.ns[1]) - std::min(change.ns[0], change.ns[1]);
    if (!is_same && std::abs(growth(change)) >= least_points &&
        is_more_often(samples_in(larger), samples_in(1 - larger), share_rule))
      changes.push_back(change);
  }
  std::ranges::sort(changes, std::greater(), growth);
  return changes;
}

DifferentialProfile merge_profiles(const Both<const Profile*>& profiles) {
  constexpr double weight_of_a_percent = 1e9;
  if (profiles[0]->subject != profiles[1]->subject) {
    throw Error(EINVAL, "the two profiles cannot be compared", "only one of the traces has samples",
                "record both in the same way");
  }
  DifferentialProfile result = {.merged = {.subject = profiles[0]->subject, .view = Profile::View::tree}};
  Profile& merged = result.merged;
  result.counts.push_back({profiles[0]->tree[0].counts, profiles[1]->tree[0].counts});
  std::map<std::string, uint32_t> functions;
  TreeIndex index;
  for (const size_t side : {0, 1}) {
    const Profile& profile = *profiles[side];
    std::vector<uint32_t> merged_nodes(profile.tree.size());
    for (size_t node = 1; node < profile.tree.size(); ++node) {
      const auto& [function, parent, counts] = profile.tree[node];
      const auto [known, is_new] =
          functions.emplace(profile.functions[function].name, merged.functions.size());
      if (is_new) merged.functions.push_back(profile.functions[function]);
      const uint32_t own = merged_nodes[node] =
          index.child(merged, merged_nodes[parent], known->second, SIZE_MAX);
      result.counts.resize(merged.tree.size());
      result.counts[own][side].self += counts.self;
      result.counts[own][side].total += counts.total;
      merged.tree[own].counts.self +=
          static_cast<uint64_t>(result.percent(counts.self, side) * weight_of_a_percent);
    }
  }
  add_up_totals(merged);
  return result;
}

}  // namespace weft::analysis
