#include "analysis/instructions/annotation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "symbols/demangle.hpp"

namespace weft::analysis {
namespace {

std::vector<bool> choose_functions(const InstructionProfile& profile, std::string_view name) {
  std::vector<bool> are_chosen;
  std::vector<std::string> names;
  for (const InstructionProfile::Function& function : profile.functions) {
    const std::string& plain = names.emplace_back(symbols::qualified_name(function.name));
    are_chosen.push_back(function.name == name || plain == name ||
                         plain.ends_with(fmt::format("::{}", name)) ||
                         plain.starts_with(fmt::format("{}.", name)));
  }
  if (std::ranges::count(are_chosen, true) != 0) return are_chosen;
  const std::string suggestion = suggest_names(name, names);
  throw Error(ENOENT, fmt::format("no function '{}' ran in the trace", name), {},
              suggestion.empty() ? "'weft profile' lists those that did" : suggestion);
}

}  // namespace

std::vector<AnnotatedInstruction> annotate(const InstructionProfile& profile, const replay::Code& code,
                                           std::string_view name) {
  const std::vector<bool> are_chosen = choose_functions(profile, name);
  // An instruction can be in several blocks, and an address can have held several instructions.
  std::map<std::tuple<std::string_view, uint64_t, std::vector<uint8_t>>, AnnotatedInstruction> found;
  for (size_t id = 0; id < code.blocks.size(); ++id) {
    const InstructionProfile::BlockCounts& counts = profile.blocks[id];
    if (counts.executed == 0 || !are_chosen[counts.function]) continue;
    CodePlace place = {&code, &code.blocks[id], code.blocks[id].address};
    for (const uint8_t length : place.block->lengths) {
      place.address += std::exchange(place.length, length);
      AnnotatedInstruction& instruction =
          found[{place.module().path, place.module_address(), {place.bytes().begin(), place.bytes().end()}}];
      instruction.place = place;
      instruction.executed += counts.executed;
      if (place.is_branch()) instruction.taken += counts.taken;
    }
  }
  std::vector<AnnotatedInstruction> instructions;
  instructions.reserve(found.size());
  for (const auto& [key, instruction] : found) instructions.push_back(instruction);
  return instructions;
}

}  // namespace weft::analysis
