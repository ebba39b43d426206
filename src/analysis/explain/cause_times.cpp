#include <algorithm>

#include <weft/explain.hpp>

namespace weft {

std::vector<CauseTime> group_by_cause(const std::vector<Part>& parts) {
  std::vector<CauseTime> causes;
  for (const Part& part : parts) {
    auto group = std::ranges::find(causes, part.cause, &CauseTime::cause);
    if (group == causes.end()) group = causes.insert(group, {part.cause, part.state});
    group->ns += part.ns;
    group->parts.push_back(&part);
  }
  std::ranges::sort(causes, {}, [](const CauseTime& group) { return std::pair(-group.ns, group.parts[0]); });
  return causes;
}

}  // namespace weft
