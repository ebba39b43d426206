#include "analysis/profiles/call_tree.hpp"

#include <algorithm>
#include <utility>

namespace weft {

std::vector<const Profile::Function*> hottest_functions(const Profile& profile, uint64_t limit) {
  std::vector<const Profile::Function*> functions;
  functions.reserve(profile.functions.size());
  for (const Profile::Function& function : profile.functions) functions.push_back(&function);
  std::ranges::sort(functions, [](const auto* left, const auto* right) {
    return std::tie(right->counts.self, right->counts.total, left) <
           std::tie(left->counts.self, left->counts.total, right);
  });
  functions.resize(std::min<uint64_t>(functions.size(), limit));
  return functions;
}

std::vector<Profile::NodeAtDepth> walk_tree(const Profile& profile, uint64_t limit, uint32_t max_depth) {
  std::vector<std::pair<uint64_t, uint32_t>> largest_first;
  std::vector<uint32_t> child_depths(profile.tree.size());
  for (uint32_t node = 1; node < profile.tree.size(); ++node) {
    const uint32_t depth = child_depths[profile.tree[node].parent];
    child_depths[node] = depth + 1;
    if (depth <= max_depth) largest_first.emplace_back(~profile.tree[node].counts.total, node);
  }
  if (limit < largest_first.size()) {
    std::ranges::nth_element(largest_first, largest_first.begin() + static_cast<int64_t>(limit));
    largest_first.resize(limit);
  }
  std::ranges::sort(largest_first);

  struct Links {
    uint32_t first_child = 0, next_sibling = 0;
  };
  std::vector<Links> links(profile.tree.size());
  for (size_t rank = largest_first.size(); rank-- != 0;) {
    const uint32_t node = largest_first[rank].second;
    links[node].next_sibling = std::exchange(links[profile.tree[node].parent].first_child, node);
  }

  std::vector<Profile::NodeAtDepth> order;
  std::vector<Profile::NodeAtDepth> pending = {{links[0].first_child, 0}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (node == 0) continue;
    order.push_back({node, depth});
    pending.push_back({links[node].next_sibling, depth});
    pending.push_back({links[node].first_child, depth + 1});
  }
  return order;
}

}  // namespace weft

namespace weft::analysis {

Profile by_callers(Profile profile) {
  // A recursion of any depth would otherwise cost the square of that depth.
  constexpr size_t max_callers = 1'200;
  const std::vector<Profile::Node> upright = std::exchange(profile.tree, {Profile::Node()});
  std::vector<uint64_t> own_counts;
  own_counts.reserve(upright.size());
  for (const Profile::Node& node : upright) {
    own_counts.push_back(node.counts.count);
    if (profile.subject != Profile::Subject::instructions && own_counts.size() > 1)
      own_counts[node.parent] -= node.counts.count;
  }

  profile.view = Profile::View::callers;
  profile.tree[0].counts.count = upright[0].counts.count;
  TreeIndex index;
  for (uint32_t innermost = 1; innermost < upright.size(); ++innermost) {
    if (upright[innermost].counts.self == 0) continue;
    uint32_t place = 0;
    size_t callers = 0;
    for (uint32_t node = innermost; node != 0; node = upright[node].parent) {
      const uint32_t next = index.child(profile, place, upright[node].function);
      if (next == place) break;
      place = next;
      profile.tree[place].counts.count += own_counts[innermost];
      if (++callers == max_callers) break;
    }
    profile.tree[place].counts.self += upright[innermost].counts.self;
  }
  add_up_totals(profile);
  return profile;
}

uint32_t TreeIndex::child(Profile& profile, uint32_t parent, uint32_t function, size_t max_nodes) {
  const uint32_t first = first_children_[parent];
  const uint64_t key = uint64_t{parent} << 32 | function;
  if (first != 0) {
    if (profile.tree[first].function == function) return first;
    if (const auto found = later_children_.find(key); found != later_children_.end()) return found->second;
  }
  if (profile.tree.size() >= max_nodes) {
    profile.is_tree_cut = true;
    return parent;
  }
  const auto node = static_cast<uint32_t>(profile.tree.size());
  profile.tree.push_back({function, parent});
  first_children_.push_back(0);
  return (first == 0 ? first_children_[parent] : later_children_[key]) = node;
}

void add_up_totals(Profile& profile) {
  for (size_t index = profile.tree.size(); index-- != 0;) {
    Profile::Node& node = profile.tree[index];
    node.counts.total += node.counts.self;
    if (index != 0) profile.tree[node.parent].counts.total += node.counts.total;
  }
}

}  // namespace weft::analysis
