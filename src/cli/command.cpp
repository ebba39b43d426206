#include "cli/command.hpp"

#include <algorithm>

namespace weft::cli {

Option flag(std::string names, std::string help, bool& target) {
  return {std::move(names), {}, std::move(help), [&target](const std::string&) { target = true; }};
}

std::vector<CommandDescription>& registered_commands() {
  static std::vector<CommandDescription> commands;
  return commands;
}

Registration::Registration(const CommandDescription& description) {
  auto& commands = registered_commands();
  const auto later = std::find_if(commands.begin(), commands.end(),
                                  [&](const auto& other) { return other.position > description.position; });
  commands.insert(later, description);
}

}  // namespace weft::cli
