#include "cli/instructions/outcome.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/units.hpp"
#include "cli/messages.hpp"
#include "cli/progress.hpp"

namespace weft::cli {
namespace {

using End = TracedCall::End;

const char* noun_for_calls(const itrace::Options& options) {
  return options.follows_threads() ? "thread" : "call";
}

void explain_no_calls(const itrace::Tracer& tracer, const itrace::Options& options) {
  const std::optional<itrace::Location>& function = tracer.function();
  if (!function) return print_warning("no thread ran while weft watched");
  const uint64_t entries = tracer.outcome().entries;
  if (entries != 0) {
    return print_warning(fmt::format("'{}' was called only {}, and --skip is {}", options.function,
                                     format_count_of(entries, "time"), options.skipped_calls));
  }
  std::string text = fmt::format("'{}' never ran: it was not called while weft watched", options.function);
  if (const std::vector<std::string> callers = function->inlined_into(); !callers.empty()) {
    text += fmt::format(
        "\n  copies of it were inlined, for one into {}; trace a caller, or mark it "
        "__attribute__((noinline))",
        callers[0]);
  }
  print_warning(text);
}

void explain_ends(const itrace::Tracer& tracer, const itrace::Options& options) {
  const std::map<End, uint64_t>& ends = tracer.outcome().ends;
  const auto say = [&](End end, const std::string& text) {
    if (ends.contains(end))
      print_note(fmt::format("{} {}", format_count_of(ends.at(end), noun_for_calls(options)), text));
  };
  say(End::limited, fmt::format("reached the limit of {} (--max-instructions), and went on untraced",
                                format_count_of(options.max_instructions, "instruction")));
  say(End::unwound, "ended in an exception or a longjmp");
  if (!options.follows_threads()) {
    say(End::exited, "lasted until the thread ended");
    say(End::replaced, "ended in an exec");
    say(End::interrupted, "had not ended when weft detached");
  }
  if (const std::optional<TracedCall>& crash = tracer.outcome().first_crash)
    print_note(fmt::format("thread {} crashed with SIG{}", crash->tid, ::sigabbrev_np(crash->signal)));
  if (tracer.until() && !tracer.until()->was_found()) {
    print_warning(fmt::format("--until was never found: {}", tracer.until()->explain_absence().what()));
  }
}

}  // namespace

void print_outcome(const itrace::Tracer& tracer, const itrace::Options& options,
                   const capture::Recording& recording) {
  const itrace::Outcome& outcome = tracer.outcome();
  outcome.calls == 0 ? explain_no_calls(tracer, options) : explain_ends(tracer, options);
  if (outcome.calls != 0) {
    print_note(
        fmt::format("{} in {}{}{}", format_count_of(outcome.instructions, "instruction"),
                    format_count_of(outcome.calls, noun_for_calls(options)),
                    options.follows_threads() ? "" : " of " + options.function,
                    options.last_instructions
                        ? fmt::format("; {} kept", format_count_of(tracer.kept_instructions(), "instruction"))
                        : ""));
    print_summary(recording, outcome.first_crash ? "explain" : "profile");
  }
}

}  // namespace weft::cli
