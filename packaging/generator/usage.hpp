#pragma once

// What `weft COMMAND --help` says, in the form that manual pages and completions need.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace weft::packaging {

struct OptionUsage {
  /// What a shell can offer for the value.
  enum class Takes : uint8_t { nothing, text, choice, file, folder, pid };

  std::vector<std::string> names;
  std::string value_name;
  std::string help;
  Takes takes = Takes::nothing;
  std::vector<std::string> choices;
};

struct CommandUsage : cli::CommandDescription {
  std::vector<OptionUsage> options;
  bool takes_files = false;
};

using Usages = std::vector<CommandUsage>;

Usages read_usages();

/// `text` with each first of a pair replaced by its second.
std::string replaced(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> pairs);
std::string joined(const std::vector<std::string>& words, std::string_view separator);

std::string overview_page(const Usages& commands, std::string_view version);
std::string command_page(const CommandUsage& command, std::string_view version);
std::string bash_completion(const Usages& commands);
std::string zsh_completion(const Usages& commands);
std::string fish_completion(const Usages& commands);

}  // namespace weft::packaging
