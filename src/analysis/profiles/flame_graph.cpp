#include "analysis/profiles/flame_graph.hpp"

#include "model/python_frames.hpp"
#include "symbols/binary.hpp"

namespace weft::analysis {
namespace {

constexpr uint32_t max_depth = 400;
constexpr uint64_t narrowest_fraction = 100'000;

}  // namespace

Origin origin_of(const Profile::Function& function) {
  const std::string_view module = symbols::base_name(function.module);
  if (module.empty()) return function.name == "[kernel]" ? Origin::kernel : Origin::label;
  if (module == model::python_module || module == "[java]" || module == "[node]") return Origin::program;
  if (module == "[vdso]" || module == "[jvm]" || module.ends_with(".so") ||
      module.find(".so.") != std::string_view::npos)
    return Origin::library;
  return module.starts_with('[') && module != "[jit]" ? Origin::kernel : Origin::program;
}

std::vector<FlameBox> lay_out_flame_graph(const Profile& profile, uint64_t limit) {
  std::vector<FlameBox> boxes = {{0, 0, 0}};
  std::vector<uint64_t> next_start(max_depth + 2);
  for (const auto& [node, depth] : walk_tree(profile, limit, max_depth)) {
    const uint64_t total = profile.tree[node].counts.total;
    if (total == 0 || total < profile.total() / narrowest_fraction) continue;
    boxes.push_back({node, depth + 1, next_start[depth]});
    next_start[depth + 1] = next_start[depth];
    next_start[depth] += total;
  }
  return boxes;
}

}  // namespace weft::analysis
