#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/instructions/trace_log.hpp"
#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/counts.hpp"
#include "cli/diff_recordings.hpp"
#include "cli/reading.hpp"
#include "present/instructions/difference.hpp"

namespace weft::cli {
namespace {

std::unique_ptr<replay::Log> open_instructions(const std::string& trace) {
  auto log = std::make_unique<replay::Log>(trace);
  log->on_warning(print_trace_warning);
  analysis::require_instructions(*log, trace);
  return log;
}

class Diff final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = recordings_.options();
    all.insert(
        all.end(),
        {
            {"--calls", "A,B", "Of instructions, the calls to compare: 1,2 in one trace, and 1,1 in two",
             [this](const std::string& text) { set_calls(text); }},
            {"-n,--limit", "COUNT", "The most kinds of span, or functions, to show (20 in text, all in JSON)",
             [this](const std::string& text) { limit_ = parse_count(text, 1); }},
            flag("--json", "Print one JSON object", is_json_),
            flag("--strict", "Exit with 1 if a trace is damaged or incomplete", is_strict_),
        });
    return all;
  }

  int run(const std::vector<std::string>& operands) override {
    if (operands.size() > 2) throw UsageError{"give one trace, or two"};
    const bool has_two = operands.size() == 2;
    if (recordings_.is_asked_for() && (calls_ || !has_two))
      throw UsageError{calls_ ? "--calls is for instructions, and goes with no option for spans or stacks"
                              : "give two traces: the one before, and the one after"};
    if (recordings_.is_asked_for() ||
        (has_two && !calls_ && std::ranges::none_of(operands, replay::Log::exists_in)))
      return recordings_.run({operands[0], operands[1]}, {is_json_, is_strict_, limit_});
    const std::string path = operands.empty() ? "weft.trace" : operands[0];
    if (!has_two && !calls_ && !replay::Log::exists_in(path) && ::access(path.c_str(), F_OK) == 0) {
      throw Error(EINVAL, "there is nothing to compare with",
                  fmt::format("'{}' holds no instructions, so it has no calls to compare", path),
                  fmt::format("name the trace before and the one after: weft diff {0}.old {0}", path));
    }
    const std::unique_ptr<replay::Log> first = open_instructions(path);
    const std::unique_ptr<replay::Log> other = has_two ? open_instructions(operands[1]) : nullptr;
    replay::Log& second = has_two ? *other : *first;
    if (!has_two && !calls_ && first->calls().size() < 2) {
      throw Error(
          EINVAL, "there is nothing to compare with", fmt::format("'{}' holds one call", path),
          fmt::format("record two with 'weft itrace --calls 2', or name two traces: weft diff {0}.old {0}",
                      path));
    }
    const auto [first_call, second_call] = calls_.value_or(std::pair(1, has_two ? 1 : 2));
    present::Comparison comparison = {
        .traces = {path, has_two ? operands[1] : path},
        .calls = {{{first.get(), &first->call(first_call)}, {&second, &second.call(second_call)}}}};
    comparison.difference = analysis::compare_calls(comparison.calls);
    with_standard_output([&](present::Output& output) {
      is_json_ ? present::put_json_difference(output, comparison, limit_.value_or(UINT64_MAX))
               : present::put_text_difference(output, comparison, limit_.value_or(20));
    });
    return is_strict_ && (first->is_damaged() || second.is_damaged()) ? 1 : 0;
  }

 private:
  void set_calls(std::string_view text) {
    const size_t comma = text.find(',');
    if (comma == std::string_view::npos) throw UsageError{"--calls takes two numbers, as in --calls 1,3"};
    calls_ = {parse_count(text.substr(0, comma), 1), parse_count(text.substr(comma + 1), 1)};
  }

  RecordingDiff recordings_;
  std::optional<std::pair<uint64_t, uint64_t>> calls_;
  std::optional<uint64_t> limit_;
  bool is_json_ = false;
  bool is_strict_ = false;
};

const Registration diff_registration({
    .name = "diff",
    .position = 61,
    .summary = "Show what changed between two recordings, or where two traced calls part ways",
    .operands = "[TRACE [TRACE]]",
    .examples = "  weft diff before.trace after.trace\n"
                "  weft diff before.trace after.trace --threshold 20%\n"
                "  weft diff before.trace after.trace --flame-graph\n"
                "  weft diff --calls 3,7\n",
    .runs_program = false,
    .create = create<Diff>,
});

}  // namespace
}  // namespace weft::cli
