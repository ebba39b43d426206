#include "generator/usage.hpp"

#include <algorithm>

#include "cli/selection.hpp"

namespace weft::packaging {
namespace {

using Takes = OptionUsage::Takes;

std::string without_brackets(std::string text) {
  for (size_t at = 0; (at = text.find(" (")) != std::string::npos;)
    text.erase(at, std::min(text.find(')', at), text.size()) - at + 1);
  return text;
}

/// The words of "text, jsonl or csv"; none if the clause is anything but such a list.
std::vector<std::string> words_listed(std::string clause) {
  for (const std::string_view last : {", or ", " or "}) {
    if (const size_t at = clause.find(last); at != std::string::npos) clause.replace(at, last.size(), ",");
  }
  std::vector<std::string> words;
  for (std::string word : cli::split_list(clause)) {
    if (word.starts_with(' ')) word.erase(0, 1);
    const size_t other = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-");
    if (word.empty() || (other != std::string::npos && word[other] != ':')) return {};
    // "perf:thread:COUNTER" is a form, and no word to be typed.
    if (other == std::string::npos) words.push_back(word);
  }
  return words.size() > 1 ? words : std::vector<std::string>();
}

std::vector<std::string> choices_in(const std::string& help) {
  const std::string text = without_brackets(help);
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 2) {
    end = std::min({text.find(": ", begin), text.find("; ", begin), text.size()});
    if (std::vector<std::string> words = words_listed(text.substr(begin, end - begin)); !words.empty())
      return words;
  }
  return {};
}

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
  } else if (option.value_name == "FOLDER") {
    usage.takes = Takes::folder;
  } else if (option.value_name == "PID") {
    usage.takes = Takes::pid;
  } else {
    usage.choices = words_listed(replaced(option.value_name, {{'|', ","}}));
    if (usage.choices.empty()) usage.choices = choices_in(option.help);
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
