#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "capture/attach/loaded_modules.hpp"
#include "cli/counts.hpp"
#include "cli/instructions/tracing.hpp"
#include "cli/recorder/tracedat_output.hpp"
#include "cli/recording_options.hpp"

namespace weft::cli {
namespace {

class Itrace final : public Command {
 public:
  std::vector<Option> options() override {
    using Text = const std::string&;
    std::vector<Option> options = {
        {"-p,--pid", "PID", "Trace a process that is running",
         [this](Text text) { pid_ = capture::parse_pid(text); }},
        {"--skip", "N", "Let the first N calls run untraced",
         [this](Text text) { options_.skipped_calls = parse_count(text, 0); }},
        {"--calls", "N|all", "Trace this many calls (1)",
         [this](Text text) {
           options_.calls = text == "all" ? UINT32_MAX : parse_count(text, 1, UINT32_MAX);
         }},
        {"--until", "LOCATION", "End a call's trace at this function or address, and not at its return",
         [this](Text text) { options_.until = text; }},
        {"--max-instructions", "N", "End a call's trace after this many",
         [this](Text text) { options_.max_instructions = parse_count(text, 1); }},
        {"--engine",
         "ENGINE",
         "translate (the default), or step: slow, and also for 32-bit programs",
         [this](Text text) { set_engine(text); },
         {"translate", "step"}},
        flag("--registers", "Record what each instruction changed; needs the step engine",
             options_.records_registers),
    };
    for (Option& option : recording_.options()) options.push_back(std::move(option));
    return options;
  }

  int run(const std::vector<std::string>& operands) override {
    if (operands.empty())
      throw UsageError{"name a function to trace, as in: weft itrace parse_header -- ./server"};
    const bool has_separator = operands.size() > 1 && operands[1] == "--";
    const std::vector<std::string> command(operands.begin() + (has_separator ? 2 : 1), operands.end());
    const bool is_misplaced = !has_separator && std::ranges::count(operands, "--") != 0;
    if ((command.empty() && pid_ == 0) || is_misplaced) {
      throw UsageError{
          "give a function and then a command after --, or a process with -p, as in: weft itrace "
          "parse_header -- ./server"};
    }
    if (!command.empty() && pid_ != 0) throw UsageError{"give a command or -p, but not both"};
    if (options_.records_registers && engine_ == itrace::Engine::translate)
      throw UsageError{"--registers needs --engine step"};
    options_.function = operands[0];
    options_.engine =
        engine_.value_or(options_.records_registers ? itrace::Engine::step : itrace::Engine::translate);
#ifdef __x86_64__
    capture::RecordingOptions recording = recording_.result();
    if (is_tracedat_path(recording.output_path)) {
      throw UsageError{
          "a trace.dat cannot hold instructions; give a path that does not end in .dat, and 'weft convert' "
          "its events afterwards"};
    }
    if (pid_ != 0) return trace_process(options_, recording, pid_);
    recording.program = command[0];
    return trace_command(options_, recording, command);
#else
    throw Error(ENOTSUP, "cannot trace instructions on this machine", "'weft itrace' supports x86-64 alone",
                "time the function with a tracepoint; traces that were made on x86-64 can be read here");
#endif
  }

 private:
  void set_engine(const std::string& name) {
    if (name != "translate" && name != "step")
      throw UsageError{fmt::format("'{}' is not an engine; choose translate or step", name)};
    engine_ = name == "step" ? itrace::Engine::step : itrace::Engine::translate;
  }

  RecordingOptionParser recording_;
  itrace::Options options_;
  std::optional<itrace::Engine> engine_;
  pid_t pid_ = 0;
};

const Registration itrace_registration({
    .name = "itrace",
    .position = 30,
    .summary = "Record every instruction of a function call",
    .operands = "FUNCTION (-- COMMAND... | -p PID)",
    .examples = "  weft itrace parse_header -- ./server\n"
                "  weft itrace 'shop::checkout(int)' --skip 10 --calls 2 -p 4242\n"
                "  weft itrace libc:malloc --calls all -- ls\n",
    .runs_program = true,
    .has_own_operands = true,
    .create = create<Itrace>,
});

}  // namespace
}  // namespace weft::cli
