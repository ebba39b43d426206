#include "generator/usage.hpp"

#include <algorithm>

#include "cli/selection.hpp"

namespace weft::packaging {
namespace {

using Takes = OptionUsage::Takes;

bool names_files(std::string_view placeholder) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"PATH", "FILE", "OUT", "TRACE", "PROGRAM"},
      [&](std::string_view word) { return placeholder.find(word) != placeholder.npos; });
}

OptionUsage usage_of(const cli::Option& option) {
  OptionUsage usage{cli::split_list(option.names), option.value_name, option.help};
  if (option.value_name.empty()) return usage;
  if (names_files(option.value_name)) {
    usage.takes = Takes::file;
  } else if (option.value_name == "FOLDER" || option.value_name == "CGROUP") {
    usage.takes = Takes::folder;
  } else if (option.value_name == "PID") {
    usage.takes = Takes::pid;
  } else {
    usage.choices = option.choices;
    usage.takes = usage.choices.empty() ? Takes::text : Takes::choice;
  }
  return usage;
}

}  // namespace

Usages read_usages() {
  Usages commands;
  for (const cli::CommandDescription& description : cli::registered_commands()) {
    CommandUsage& command = commands.emplace_back(CommandUsage{description});
    command.takes_files = names_files(description.operands);
    command.options.push_back({{"-h", "--help"}, "", "Print the options and some examples"});
    const std::unique_ptr<cli::Command> instance = description.create();
    for (const cli::Option& option : instance->options()) command.options.push_back(usage_of(option));
  }
  return commands;
}

std::string replaced(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> pairs) {
  std::string result;
  for (const char& letter : text) {
    const auto* const pair = std::ranges::find(pairs, letter, &std::pair<char, std::string_view>::first);
    result += pair != pairs.end() ? pair->second : std::string_view(&letter, 1);
  }
  return result;
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string result;
  for (const std::string& word : words) result.append(&word == words.data() ? "" : separator).append(word);
  return result;
}

}  // namespace weft::packaging
