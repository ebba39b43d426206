// Picks the command, parses its options and turns failures into messages and exit statuses.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <optional>

#include "base/error.hpp"
#include "base/whole_number.hpp"
#include "cli/command.hpp"
#include "cli/messages.hpp"
#include "cli/selection.hpp"
#include "cli/suggestions.hpp"

namespace weft::cli {
namespace {

constexpr int status_failure = 1;
constexpr int status_bad_usage = 2;

void print_overview(std::FILE* to) {
  fmt::print(
      to,
      "weft records what a program did and says why it was slow. It reads other tracers' files too.\n\n"
      "Usage: weft COMMAND [OPTIONS]\n\nCommands:\n");
  for (const CommandDescription& command : registered_commands()) {
    fmt::print(to, "  {:<10}{}\n", command.name, command.summary);
  }
  fmt::print(to,
             "\nTo start: sudo weft record --explain -p PID --duration 10s && weft explain\n"
             "Run 'weft COMMAND --help' for a command's options, or 'weft --version'.\n");
}

void declare_options(CLI::App& parser, const std::vector<Option>& options) {
  for (const Option& option : options) {
    if (option.value_name.empty()) {
      parser.add_flag_callback(
                option.names, [&option] { option.apply({}); }, option.help)
          ->trigger_on_parse();
    } else {
      parser.add_option_function<std::string>(option.names, option.apply, option.help)
          ->type_name(option.value_name)
          ->trigger_on_parse();
    }
  }
}

[[noreturn]] void refuse_option(const CLI::App& parser, const std::string& word) {
  std::vector<std::string> known;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  const std::string suggestion = suggest_option(word.substr(0, word.find('=')), known);
  throw UsageError{fmt::format("unknown option '{}'{}{}", word, suggestion.empty() ? "" : "; ", suggestion)};
}

/// Gathers the numbers after each option that Option::takes_more_numbers. A program's own arguments stay as
/// they are.
std::vector<std::string> join_numbers(std::vector<std::string> words, const std::vector<Option>& options,
                                      bool operand_ends_options) {
  for (size_t at = 0; at + 1 < words.size() && words[at] != "--"; ++at) {
    if (operand_ends_options && !words[at].starts_with('-')) break;
    const auto option = std::ranges::find_if(options, [&](const Option& each) {
      return std::ranges::count(split_list(each.names), words[at]) != 0;
    });
    if (option == options.end() || option->value_name.empty()) continue;
    ++at;
    while (option->takes_more_numbers && at + 1 < words.size() && whole_number<uint32_t>(words[at + 1])) {
      words[at] += ',' + words[at + 1];
      words.erase(words.begin() + static_cast<ptrdiff_t>(at) + 1);
    }
  }
  return words;
}

/// Applies the options and returns the operands, or nothing if help was asked for and printed.
std::optional<std::vector<std::string>> parse(const CommandDescription& description, Command& command,
                                              const std::vector<std::string>& typed) {
  CLI::App parser(description.summary, fmt::format("weft {}", description.name));
  const std::vector<Option> options = command.options();
  declare_options(parser, options);
  const bool operand_ends_options = description.runs_program && !description.has_own_operands;
  parser.allow_extras()->prefix_command(operand_ends_options);
  const std::vector<std::string> words = join_numbers(typed, options, operand_ends_options);

  const auto separator = std::find(words.begin(), words.end(), "--");
  std::vector<std::string> reversed(std::make_reverse_iterator(separator), words.rend());
  try {
    parser.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}\n\nUsage: weft {} [OPTIONS] {}\n{}\nExamples:\n{}", description.summary, description.name,
               description.operands, CLI::Formatter().make_groups(&parser, CLI::AppFormatMode::Normal),
               description.examples);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError{error.what()};
  }
  std::vector<std::string> operands = parser.remaining();
  for (const std::string& operand : operands) {
    if (operand.size() > 1 && operand[0] == '-') refuse_option(parser, operand);
    if (operand_ends_options) break;
  }
  if (separator != words.end()) {
    // `record ./server -- --port 80` hands the separator to the program; `itrace f -- ./server` needs it too.
    const bool keeps_separator =
        description.runs_program && (!operands.empty() || description.has_own_operands);
    operands.insert(operands.end(), separator + (keeps_separator ? 0 : 1), words.end());
  }
  return operands;
}

int run_command(const CommandDescription& description, const std::vector<std::string>& words) {
  const int usage_status = description.runs_program ? status_own_failure : status_bad_usage;
  int error_status = usage_status;
  try {
    const std::unique_ptr<Command> command = description.create();
    const auto operands = parse(description, *command, words);
    if (!operands) return 0;
    error_status = description.runs_program ? status_own_failure : status_failure;
    return command->run(*operands);
  } catch (const UsageError& error) {
    print_error(Error(EINVAL, error.problem, {}, fmt::format("see 'weft {} --help'", description.name)));
    return usage_status;
  } catch (const Error& error) {
    print_error(error);
  } catch (const std::bad_alloc&) {
    print_error(Error(ENOMEM, "out of memory", {}, "free some memory, or raise 'ulimit -v'"));
  }
  return error_status;
}

int dispatch(std::vector<std::string> words) {
  if (words.empty()) {
    print_overview(stderr);
    return status_bad_usage;
  }
  if (words[0] == "help" && words.size() > 1) words = {words[1], "--help"};
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    print_overview(stdout);
    return 0;
  }
  if (words[0] == "--version") {
    fmt::print("weft {}\n", WEFT_VERSION);
    return 0;
  }
  std::vector<std::string> names;
  for (const CommandDescription& command : registered_commands()) {
    if (words[0] == command.name) return run_command(command, {words.begin() + 1, words.end()});
    names.emplace_back(command.name);
  }
  const std::string suggestion = suggest_command(words[0], names);
  print_error(Error(EINVAL, fmt::format("unknown command '{}'", words[0]), {},
                    suggestion.empty() ? "see 'weft --help'" : suggestion));
  return status_bad_usage;
}

}  // namespace
}  // namespace weft::cli

int main(int count, char** arguments) {
  try {
    return weft::cli::dispatch({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: internal error: %s\n", error.what());
    return weft::cli::status_own_failure;
  }
}
