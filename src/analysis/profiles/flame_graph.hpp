#pragma once

#include "analysis/profiles/call_tree.hpp"

namespace weft::analysis {

/// Which kind of file a function comes from.
enum class Origin : uint8_t { label, program, library, kernel };
Origin origin_of(const Profile::Function& function);

/// One frame of a flame graph, as wide as its node's total.
struct FlameBox {
  uint32_t node;
  uint32_t depth;  ///< 0 for node 0, which is the first box and stands for the whole.
  uint64_t start;  ///< In the profile's unit, from the left edge.
};

/// At most `limit` of the largest nodes after node 0, each before its children, the widest on the left. Those
/// that are too narrow or too deep to be of use are left out too. No box is narrower for what is left out
/// below it.
std::vector<FlameBox> lay_out_flame_graph(const Profile& profile, uint64_t limit);

}  // namespace weft::analysis
