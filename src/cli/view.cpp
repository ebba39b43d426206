#include <fmt/core.h>

#include <filesystem>

#include "base/units.hpp"
#include "cli/browser.hpp"
#include "cli/explain_options.hpp"
#include "cli/listing.hpp"
#include "cli/messages.hpp"
#include "cli/picture_file.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/explain/wording.hpp"
#include "present/instructions/code_text.hpp"
#include "present/page/page_wording.hpp"
#include "present/page/report_command.hpp"

namespace weft::cli {
namespace {

constexpr size_t default_top = 20;
constexpr size_t most_top = 200;

/// The names of the traces without their folders, which a page that is passed on need not give away.
std::string title_of(const Reader& reader) {
  const std::filesystem::path path = std::filesystem::path(reader.traces()[0].path).lexically_normal();
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename();
  return reader.traces().size() == 1 ? name : fmt::format("{} and {} more", name, reader.traces().size() - 1);
}

class View final : public ReadingCommand {
  std::vector<Option> own_options() override {
    std::vector<Option> options = {
        {"-o,--output", "FILE", "Where the page goes (weft.html); - is the standard output",
         [this](const std::string& path) { path_ = path; }},
        flag("--no-open", "Do not open it in a browser", is_left_closed_),
    };
    for (Option& option : explain_options(options_, most_top)) options.push_back(std::move(option));
    options = symbols_.add_to(std::move(options));
    std::erase_if(options, [](const Option& option) { return option.names == "--lines"; });
    return options;
  }

  bool can_pick_events() const override { return false; }
  void check_options() const override { check_picture_path(path_, ".html"); }

  uint64_t read(Reader& reader, present::Output& output) override {
    SymbolOptions symbol_options = symbols_.result();
    symbol_options.wants_lines = true;
    Symbolizer symbolizer(reader, symbol_options);
    analysis::StackTable stacks(symbolizer);
    present::PageContents contents = {.title = title_of(reader),
                                      .trace_arguments = present::trace_arguments(reader, paths()),
                                      .explanation = analysis::explain(reader, stacks, options_)};
    // A flame graph divided by lines would be a comb.
    Symbolizer plain_symbolizer(reader, {.folders = symbol_options.folders});
    contents.survey = analysis::survey(reader, plain_symbolizer, stacks, contents.explanation, options_.top,
                                       present::describe_event);
    add_instructions(reader, contents, output);
    add_notes(reader, contents);

    const uint64_t size_bytes =
        write_picture(path_, output, [&](present::Output& to) { present::put_page(to, contents, stacks); });
    if (path_ != "-") {
      print_note(fmt::format("wrote {} ({})", path_, format_size(size_bytes)));
      if (!is_left_closed_) open();
    }
    return contents.explanation.events;
  }

  void add_instructions(const Reader& reader, present::PageContents& contents, present::Output& output) {
    const std::string trace = find_instruction_trace(reader);
    if (!replay::Log::exists_in(trace)) return;
    replay::Log log(trace);
    log.on_warning([&](const Warning& warning) { warn(warning, output); });
    if (log.instruction_count() == 0) return;
    contents.instructions = analysis::profile_instructions(log, log.calls());
    contents.traced_calls = log.calls().size();
  }

  void add_notes(const Reader& reader, present::PageContents& contents) const {
    std::vector<std::string>& notes = contents.notes;
    notes = present::describe_shortfalls(contents.explanation);
    for (std::string& note : notes) std::ranges::replace(note, '\n', ' ');
    if (!std::ranges::all_of(reader.traces(), &TraceInfo::complete))
      notes.emplace_back("The trace is damaged or incomplete; 'weft info' says more.");
    const analysis::Explanation& explanation = contents.explanation;
    if (!explanation.kinds.empty()) return;
    if (!options_.spans.empty() || !options_.filter.empty()) {
      notes.emplace_back("No span matches " + name_span_choice(options_) + ".");
    } else if (!explanation.has_switches && !contents.instructions) {
      notes.emplace_back(
          "There is no timeline, as the trace has neither spans nor the scheduler's events. Record with "
          "'weft record --explain'.");
    } else if (explanation.has_switches && explanation.has_samples && !explanation.has_stacks) {
      notes.emplace_back(
          "The trace has no spans. Put WEFT_SPAN around a request, or record with --probe FUNCTION.");
    }
  }

  void open() const {
    try {
      if (std::filesystem::is_regular_file(path_) && !open_in_browser(path_))
        print_note("there is no display to open it on; copy it anywhere, as it needs no other file");
    } catch (const Error& error) {
      print_warning(error.what());
    }
  }

  analysis::ExplainOptions options_ = {.top = default_top};
  SymbolOptionParser symbols_;
  std::string path_ = "weft.html";
  bool is_left_closed_ = false;
};

const Registration view_registration({
    .name = "view",
    .position = 44,
    .summary = "Show the slowest spans, their timelines and flame graphs in one HTML file",
    .operands = "[TRACE...]",
    .examples = "  weft record --explain -- ./server && weft view\n"
                "  weft view --span shop:checkout --top 50 -o checkout.html --no-open\n"
                "  weft view trace.dat\n",
    .runs_program = false,
    .create = create<View>,
});

}  // namespace
}  // namespace weft::cli
