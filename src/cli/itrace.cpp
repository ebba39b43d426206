#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/units.hpp"
#include "capture/attach/loaded_modules.hpp"
#include "cli/counts.hpp"
#include "cli/instructions/tracing.hpp"
#include "cli/recorder/tracedat_output.hpp"
#include "cli/recording_options.hpp"

namespace weft::cli {
namespace {

/// Of a call that may turn out to be slow, unless --last says otherwise.
constexpr uint64_t most_held_instructions = 100'000'000;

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
         [this](Text text) { calls_ = text == "all" ? UINT32_MAX : parse_count(text, 1, UINT32_MAX); }},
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
        flag("--memory", "Record the address, size and value of every load and store",
             options_.records_memory),
        flag("--times", "Read the clock at each call and return", options_.records_times),
        {"--last", "COUNT", "Keep only this many of each thread's newest instructions: 100M",
         [this](Text text) { options_.last_instructions = parse_count(text, 1); }},
        {"--keep-slower-than", "TIME",
         "Trace every call, and keep the instructions of those slower than this: 50ms",
         [this](Text text) {
           options_.slower_than_ns = parse_duration_ns(text);
           if (options_.slower_than_ns == 0) throw UsageError{"--keep-slower-than must be more than 0"};
         }},
    };
    for (Option& option : recording_.options()) options.push_back(std::move(option));
    return options;
  }

  int run(const std::vector<std::string>& operands) override {
    const auto separator = std::ranges::find(operands, "--");
    const bool has_function = separator != operands.begin();
    const bool has_separator = separator != operands.end();
    const std::vector<std::string> command(
        has_separator ? separator + 1 : operands.begin() + (has_function ? 1 : 0), operands.end());
    if ((command.empty() && pid_ == 0) || (has_separator && separator - operands.begin() > 1) ||
        (has_function && operands[0].empty())) {
      throw UsageError{
          "give a function, or none for every thread, and then a command after --, or a process with -p, as "
          "in: weft itrace "
          "parse_header -- ./server"};
    }
    if (!command.empty() && pid_ != 0) throw UsageError{"give a command or -p, but not both"};
    if (options_.records_registers && engine_ == itrace::Engine::translate)
      throw UsageError{"--registers needs --engine step"};
    if (has_function) options_.function = operands[0];
    choose_calls();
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
  void choose_calls() {
    const bool keeps_slow_calls = options_.slower_than_ns != 0;
    if (options_.follows_threads() && (calls_ || options_.skipped_calls != 0 || keeps_slow_calls))
      throw UsageError{
          "--skip, --calls and --keep-slower-than choose among a function's calls, so name the function"};
    options_.calls = calls_.value_or(options_.follows_threads() || keeps_slow_calls ? UINT32_MAX : 1);
    if (!keeps_slow_calls) return;
    // A call is judged by its net time, since translation alone can make a first call slow.
    options_.records_times = true;
    options_.last_instructions = options_.last_instructions.value_or(most_held_instructions);
  }

  void set_engine(const std::string& name) {
    if (name != "translate" && name != "step")
      throw UsageError{fmt::format("'{}' is not an engine; choose translate or step", name)};
    engine_ = name == "step" ? itrace::Engine::step : itrace::Engine::translate;
  }

  RecordingOptionParser recording_;
  itrace::Options options_;
  std::optional<itrace::Engine> engine_;
  std::optional<uint64_t> calls_;
  pid_t pid_ = 0;
};

const Registration itrace_registration({
    .name = "itrace",
    .position = 30,
    .summary = "Record every instruction of a function call, or of a whole program",
    .operands = "[FUNCTION] (-- COMMAND... | -p PID)",
    .examples = "  weft itrace parse_header -- ./server\n"
                "  weft itrace 'shop::checkout(int)' --skip 10 --calls 2 -p 4242\n"
                "  weft itrace libc:malloc --calls all -- ls\n"
                "  weft itrace --memory --last 100M -- ./crashes\n"
                "  weft itrace handle --times -p 4242\n",
    .runs_program = true,
    .has_own_operands = true,
    .create = create<Itrace>,
});

}  // namespace
}  // namespace weft::cli
