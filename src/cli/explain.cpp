#include <unistd.h>

#include "cli/explain_options.hpp"
#include "cli/messages.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/explain/json.hpp"
#include "present/explain/text.hpp"
#include "present/explain/wording.hpp"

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
                 shows_threads_),
            flag("--json", "Print one JSON object", is_json_),
        });
    return options;
  }

  bool can_pick_events() const override { return false; }

  uint64_t read(Reader& reader, present::Output& output) override {
    SymbolOptions symbol_options = symbols_.result();
    symbol_options.wants_lines = true;
    Symbolizer symbolizer(reader, std::move(symbol_options));
    analysis::StackTable stacks(symbolizer);
    const analysis::Explanation explanation = analysis::explain(reader, stacks, options_);
    if (is_json_) {
      present::put_json_explanation(output, explanation, stacks);
      output.end_line();
    } else {
      put_text(output, explanation, stacks);
    }
    if (explanation.kinds.empty() && explanation.events != 0) {
      output.flush();
      note_absence(explanation);
    }
    return explanation.events;
  }

  bool picks_spans() const { return !options_.spans.empty() || !options_.filter.empty(); }

  void put_text(present::Output& output, const analysis::Explanation& explanation,
                analysis::StackTable& stacks) {
    style_.has_colour = wants_colour(STDOUT_FILENO);
    present::put_text_spans(output, explanation, stacks, style_);
    if ((shows_threads_ || (explanation.kinds.empty() && !picks_spans())) && !explanation.threads.empty()) {
      if (!explanation.kinds.empty()) output.end_line();
      present::put_text_threads(output, explanation, options_.top);
    }
    const std::vector<std::string> notes = present::describe_shortfalls(explanation);
    if (!notes.empty()) output.end_line();
    for (const std::string& note : notes) {
      output.put(note);
      output.end_line();
    }
  }

  void note_absence(const analysis::Explanation& explanation) const {
    if (picks_spans()) return print_note("no span matches " + name_span_choice(options_));
    if (!explanation.has_switches) {
      print_note(
          "there is nothing to explain, as the trace has neither spans nor the scheduler's events\n"
          "  next: record with 'weft record --explain'");
    } else if (explanation.has_samples) {
      print_note("the trace has no spans; put WEFT_SPAN around a request, or record with --probe FUNCTION");
    }
  }

  analysis::ExplainOptions options_;
  SymbolOptionParser symbols_;
  present::SpanStyle style_;
  bool shows_threads_ = false;
  bool is_json_ = false;
};

const Registration explain_registration({
    .name = "explain",
    .position = 43,
    .summary = "Say why the slowest spans were slow",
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
