#include <unistd.h>

#include <algorithm>

#include "analysis/explain/explanation.hpp"
#include "cli/explain_options.hpp"
#include "cli/messages.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/explain/json.hpp"
#include "present/explain/notes.hpp"
#include "present/explain/text.hpp"
#include "replay/log.hpp"

namespace weft::cli {
namespace {

class Explain : public ReadingCommand {
  std::vector<Option> own_options() override {
    std::vector<Option> options = symbols_.add_to(explain_options(options_));
    std::erase_if(options, [](const Option& option) { return option.names == "--lines"; });
    options.insert(
        options.end(),
        {
            flag("--stacks", "Show every part of each span, with its whole stack", style_.has_stacks),
            flag("--threads", "Show each thread's time and wake-up latencies, as for a trace without spans",
                 style_.has_threads),
            flag("--json", "Print one JSON object", is_json_),
        });
    return options;
  }

  bool can_pick_events() const override { return false; }

  uint64_t read(Reader& reader, present::Output& output) override {
    options_.symbols = symbols_.result();
    const Explanation explanation = analysis::explain_trace(reader, options_);
    style_.top_threads = options_.top;
    style_.has_colour = wants_colour(STDOUT_FILENO);
    is_json_ ? present::put_json_explanation(output, explanation)
             : present::put_text_explanation(output, explanation, style_);
    if (const std::string absence = present::describe_absence(explanation, options_);
        !absence.empty() && explanation.events != 0 && !explanation.crash) {
      output.flush();
      print_note(absence);
    }
    const auto has_instructions = [](const TraceInfo& trace) { return replay::Log::exists_in(trace.path); };
    if (!explanation.crash && !is_json_ && !explanation.has_switches &&
        std::ranges::any_of(reader.traces(), has_instructions)) {
      output.flush();
      print_note("found no crash; 'weft profile' shows what ran");
    }
    return explanation.events + (explanation.crash ? 1 : 0);
  }

  ExplainOptions options_;
  SymbolOptionParser symbols_;
  ExplanationStyle style_;
  bool is_json_ = false;
};

const Registration explain_registration({
    .name = "explain",
    .position = 43,
    .summary = "Say why the slowest spans were slow, or why the program crashed",
    .operands = "[TRACE...]",
    .examples = "  weft record --explain -- ./server && weft explain\n"
                "  weft explain --span shop:checkout --top 3\n"
                "  weft explain --filter 'id == 57' --stacks\n"
                "  weft explain trace.dat\n",
    .runs_program = false,
    .create = create<Explain>,
});

}  // namespace
}  // namespace weft::cli
