#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace weft::cli {

/// The exit status of a command that runs a program, when it is weft that fails.
constexpr int status_own_failure = 125;

/// One option of a command. Only main.cpp knows the parser, which is slow to compile.
struct Option {
  std::string names;       ///< "-o,--output"
  std::string value_name;  ///< "PATH"; empty for a flag
  std::string help;
  /// Called for each occurrence, in the order of the command line. An Error thrown here is bad usage.
  std::function<void(const std::string& value)> apply;
  /// The words that a shell offers for the value.
  std::vector<std::string> choices{};
  /// Whether numbers that follow the value are added to it with commas, as in `-p $(pidof nginx)`.
  bool takes_more_numbers = false;
};

Option flag(std::string names, std::string help, bool& target);

class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Option> options() = 0;
  /// Returns the exit status. An Error is printed, and ends the command with its failure status.
  virtual int run(const std::vector<std::string>& operands) = 0;
};

/// Thrown by Command::run for operands or combinations of options that make no sense.
struct UsageError {
  std::string problem;
};

struct CommandDescription {
  const char* name;
  int position;  ///< Its place in `weft --help`.
  const char* summary;
  const char* operands;  ///< "[TRACE...]"
  const char* examples;
  /// Whether it runs a program: options then end at `--`, and every failure of weft's own gives 125.
  bool runs_program;
  /// Whether such a command has operands of its own before the `--`, which options may follow.
  bool has_own_operands = false;
  std::unique_ptr<Command> (*create)();
};

/// A command's file defines one of these at namespace scope.
struct Registration {
  explicit Registration(const CommandDescription& description);
};

template <class Concrete>
std::unique_ptr<Command> create() {
  return std::make_unique<Concrete>();
}

std::vector<CommandDescription>& registered_commands();

}  // namespace weft::cli
