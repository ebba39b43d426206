#include <fmt/core.h>

#include "analysis/profiles/event_profiler.hpp"
#include "analysis/profiles/off_cpu.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/counts.hpp"
#include "cli/listing.hpp"
#include "cli/messages.hpp"
#include "cli/picture_file.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/events/summary.hpp"
#include "present/instructions/code_text.hpp"
#include "present/profiles/annotation.hpp"
#include "present/profiles/flame_svg.hpp"

namespace weft::cli {
namespace {

using analysis::Grouping;
using analysis::Reach;

constexpr uint64_t default_flame_frames = 10'000;

Grouping parse_grouping(const std::string& text) {
  if (text == "thread") return Grouping::thread;
  if (text == "event") return Grouping::event;
  throw Error(EINVAL, fmt::format("stacks cannot be grouped by '{}'", text), {}, "choose thread or event");
}

Reach parse_reach(const std::string& text) {
  if (text == "all") return Reach::kernel;
  if (text == "user") return Reach::user;
  if (text == "own") return Reach::own;
  throw Error(EINVAL, fmt::format("'{}' is not a choice of frames", text), {}, "choose all, user or own");
}

class ProfileCommand final : public ReadingCommand {
  std::vector<Option> own_options() override {
    using Text = const std::string&;
    return symbols_.add_to({
        flag("--tree", "The call tree, in place of the list of functions", style_.is_tree),
        flag("--flame-graph", "Draw the tree, as SVG", wants_flame_graph_),
        flag("--callers", "The tree upside down: each function, with its callers below it",
             style_.is_by_callers),
        {"-o,--output", "FILE", "Where the flame graph goes (weft.svg); - is the standard output",
         [this](Text path) { picture_path_ = path; }},
        flag("--json", "Print one JSON object", style_.is_json),
        {"-n,--limit", "COUNT", "The most rows or frames (100 in text, all in JSON, 10,000 in a flame graph)",
         [this](Text text) { style_.limit = parse_count(text, 1); }},
        flag("--off-cpu", "The time for which threads were blocked or runnable", wants_off_cpu_),
        {"--weight", "FIELD", "Add up this field of the events, in place of counting them",
         [this](Text name) { request_.weight_field = name; }},
        {"--span", "GLOB", "Only what threads did inside these spans; can be repeated",
         [this](Text pattern) { request_.spans.push_back(pattern); }},
        {"--by",
         "thread|event",
         "Put each stack below the name of its thread or event",
         [this](Text text) { request_.grouping = parse_grouping(text); },
         {"thread", "event"}},
        {"--frames",
         "all|user|own",
         "Count the kernel's frames, or the system's libraries' too, in their callers",
         [this](Text text) { reach_ = parse_reach(text); },
         {"all", "user", "own"}},
        {"--call", "N", "Of instructions: only this traced call",
         [this](Text text) { call_ = parse_count(text, 1); }},
        {"--annotate", "FUNCTION", "Of instructions: its source and code, with counts and branch outcomes",
         [this](Text name) { annotated_ = name; }},
    });
  }

  bool shows_tree() const { return style_.is_tree || style_.is_by_callers || wants_flame_graph_; }
  bool asks_for_instructions() const { return call_ || !annotated_.empty(); }
  bool asks_for_stacks() const {
    return wants_off_cpu_ || !request_.weight_field.empty() || !request_.spans.empty() ||
           request_.grouping != Grouping::none || reach_ || selection().narrows();
  }

  void check_options() const override {
    if (shows_tree() && !annotated_.empty())
      throw UsageError{std::string("--annotate does not go with ") + (style_.is_tree ? "--tree"
                                                                      : style_.is_by_callers
                                                                          ? "--callers"
                                                                          : "--flame-graph")};
    if (wants_flame_graph_ && style_.is_json) throw UsageError{"--flame-graph does not go with --json"};
    if (picture_path_ && !wants_flame_graph_) throw UsageError{"-o needs --flame-graph"};
    if (asks_for_instructions() && asks_for_stacks())
      throw UsageError{std::string(call_ ? "--call" : "--annotate") +
                       " is for instructions, and goes with no option that chooses stacks"};
    if (wants_off_cpu_ && (selection().picks_events() || !request_.weight_field.empty() ||
                           request_.grouping == Grouping::event))
      throw UsageError{
          "--off-cpu needs every event, so it goes with no option that picks, weighs or groups events"};
    if (wants_flame_graph_) check_picture_path(picture_path(), ".svg");
  }

  std::string picture_path() const { return picture_path_.value_or("weft.svg"); }

  uint64_t read(Reader& reader, present::Output& output) override {
    const std::string trace = asks_for_stacks() ? "" : find_instruction_trace(reader);
    if (asks_for_instructions() || (!asks_for_stacks() && replay::Log::exists_in(trace)))
      return show_instructions(trace, output);

    Symbolizer symbolizer(reader, symbols_.result());
    request_.events = selection().events();
    std::tie(request_.begin_ns, request_.end_ns) = selection().range();
    request_.cpus = selection().cpus();
    request_.pids = selection().pids();
    // Every wait ends in the scheduler, which a list of functions would have to say first.
    request_.reach = reach_.value_or(
        wants_off_cpu_ && (!shows_tree() || style_.is_by_callers) ? Reach::own : Reach::kernel);
    present::LossTotal lost;
    const Callback<Loss> on_loss = [&](const Loss& loss) { lost.add(loss); };
    const analysis::Profile profile = wants_off_cpu_
                                          ? analysis::profile_off_cpu(reader, symbolizer, request_, on_loss)
                                          : analysis::profile_stacks(reader, symbolizer, request_, on_loss);
    if (profile.tree[0].counts.calls == 0) refuse_empty(profile);

    present::ProfileReport report(profile);
    report.json_members += fmt::format(R"(,"lost":{})", lost.events);
    if (lost.any()) report.heading += "; the tracer lost " + lost.describe();
    if (profile.moved_spans != 0) {
      print_warning(
          fmt::format("{} ended on another thread; the profile has what the first thread did meanwhile",
                      format_count_of(profile.moved_spans, "span")));
    }
    show(profile, report, output);
    return profile.tree[0].counts.calls;
  }

  uint64_t show_instructions(const std::string& trace, present::Output& output) {
    const std::unique_ptr<replay::Log> log =
        open_instructions(trace, [&](const Warning& warning) { warn(warning, output); });
    const std::span<const TracedCall> calls = call_ ? std::span(&log->call(*call_), 1) : log->calls();
    const analysis::InstructionProfile profile = analysis::profile_instructions(*log, calls);
    const present::ProfileReport report(profile, calls.size());
    annotated_.empty()
        ? show(profile, report, output)
        : present::put_annotation(output, report, profile, log->code(), annotated_, style_.is_json);
    return log->instruction_count();
  }

  [[noreturn]] void refuse_empty(const analysis::Profile& profile) const {
    if (selection().narrows() || !request_.spans.empty()) {
      throw Error(ENODATA, "there is nothing to profile",
                  wants_off_cpu_ ? "no selected thread left the CPU" : "no selected event has a stack",
                  "select more, or record with --explain, --sample or --context callstack-user");
    }
    if (wants_off_cpu_) {
      throw Error(ENODATA, "there is nothing to profile",
                  "the trace shows no thread both leaving a CPU and coming back",
                  "record with 'weft record --explain'");
    }
    if (profile.subject == analysis::Profile::Subject::samples) {
      throw Error(ENODATA, "there is nothing to profile",
                  "the program used too little of the CPU to be sampled",
                  "try --off-cpu or -e EVENT, or record with more samples a second");
    }
    throw Error(ENODATA, "there is nothing to profile", "the trace has no samples, stacks or instructions",
                "record with --explain, --sample 1000 or --context callstack-user, or with 'weft itrace'");
  }

  void show(const analysis::Profile& upright, const present::ProfileReport& report, present::Output& output) {
    const analysis::Profile turned =
        style_.is_by_callers ? analysis::by_callers(upright) : analysis::Profile();
    const analysis::Profile& profile = style_.is_by_callers ? turned : upright;
    style_.is_tree = shows_tree();
    // Instructions are counted by function whatever becomes of their tree.
    if (profile.is_tree_cut &&
        (style_.is_tree || profile.subject != analysis::Profile::Subject::instructions))
      print_warning("the tree is too large; its later branches are counted in their callers");
    if (!wants_flame_graph_) return present::put_profile_table(output, report, profile, style_);

    const uint64_t size_bytes = write_picture(picture_path(), output, [&](present::Output& to) {
      present::put_flame_graph(to, profile, report.heading, style_.is_by_callers,
                               style_.limit.value_or(default_flame_frames));
    });
    if (picture_path() != "-")
      print_note(fmt::format("wrote {} ({}): {}", picture_path(), format_size(size_bytes), report.heading));
  }

  SymbolOptionParser symbols_;
  analysis::StackRequest request_;
  present::TableStyle style_;
  bool wants_flame_graph_ = false;
  bool wants_off_cpu_ = false;
  std::optional<Reach> reach_;
  std::optional<std::string> picture_path_;
  std::optional<uint64_t> call_;
  std::string annotated_;
};

const Registration profile_registration({
    .name = "profile",
    .position = 60,
    .summary = "Show where CPU time, waiting, events or instructions went: a table, a tree or a flame graph",
    .operands = "[TRACE...]",
    .examples = "  weft profile\n"
                "  weft profile --flame-graph -o cpu.svg\n"
                "  weft profile --off-cpu --span shop:checkout --tree\n"
                "  weft profile -e sys_enter_write --weight count --callers\n"
                "  weft profile --annotate parse_header\n",
    .runs_program = false,
    .create = create<ProfileCommand>,
});

}  // namespace
}  // namespace weft::cli
