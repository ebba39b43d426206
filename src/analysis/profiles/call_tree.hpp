#pragma once

#include <unordered_map>

#include <weft/profile.hpp>

namespace weft::analysis {

/// The same profile with its tree upside down: the innermost functions first, and their callers below them.
Profile by_callers(Profile profile);

/// Finds the nodes of a profile's tree, and adds those that are new.
class TreeIndex {
 public:
  /// Once the tree has `max_nodes`, it is marked as cut, and `parent` is returned in place of a new node.
  uint32_t child(Profile& profile, uint32_t parent, uint32_t function, size_t max_nodes = 4'000'000);

 private:
  /// Most nodes have one child, which then needs no hashing and lies next to them.
  std::vector<uint32_t> first_children_ = {0};
  std::unordered_map<uint64_t, uint32_t> later_children_;
};

/// Works out the nodes' totals from their own weights.
void add_up_totals(Profile& profile);

}  // namespace weft::analysis
