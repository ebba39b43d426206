#include "cli/suggestions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/names.hpp"

namespace weft::cli {
namespace {

struct Synonym {
  std::string_view typed;
  std::string_view meant;  ///< It is offered only if its first word is known.
};

constexpr Synonym command_synonyms[] = {
    {"attach", "record -p PID"},
    {"trace", "record"},
    {"run", "record"},
    {"compare", "diff"},
    {"script", "report"},
    {"export", "convert"},
    {"sql", "query"},
    {"flamegraph", "profile --flame-graph"},
};

constexpr Synonym option_synonyms[] = {
    {"--json", "--format jsonl"}, {"--csv", "--format csv"}, {"--format", "--json"}, {"--format", "--to"},
    {"--top", "--limit"},         {"--limit", "--top"},      {"-n", "--top"},
};

std::string suggest_word(std::string_view word, const std::vector<std::string>& known,
                         std::span<const Synonym> synonyms) {
  for (const auto& [typed, meant] : synonyms) {
    if (word == typed && std::ranges::count(known, meant.substr(0, meant.find(' '))) != 0)
      return fmt::format("did you mean {}?", meant);
  }
  return suggest_names(word, known);
}

}  // namespace

std::string suggest_command(std::string_view word, const std::vector<std::string>& commands) {
  if (word == "version" || word == "-v" || word == "-V") return "did you mean --version?";
  return suggest_word(word, commands, command_synonyms);
}

std::string suggest_option(std::string_view word, const std::vector<std::string>& long_options) {
  return suggest_word(word, long_options, option_synonyms);
}

}  // namespace weft::cli
