#include <fmt/core.h>

#include "analysis/profiles/profile_trace.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/counts.hpp"
#include "cli/messages.hpp"
#include "cli/picture_file.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/profiles/annotation.hpp"
#include "present/profiles/flame_svg.hpp"
#include "present/profiles/table.hpp"

namespace weft::cli {
namespace {

using Grouping = ProfileOptions::Grouping;
using Frames = ProfileOptions::Frames;

constexpr uint64_t default_flame_frames = 10'000;

Grouping parse_grouping(const std::string& text) {
  if (text == "thread") return Grouping::thread;
  if (text == "event") return Grouping::event;
  throw Error(EINVAL, fmt::format("stacks cannot be grouped by '{}'", text), {}, "choose thread or event");
}

Frames parse_frames(const std::string& text) {
  if (text == "all") return Frames::all;
  if (text == "user") return Frames::user;
  if (text == "own") return Frames::own;
  throw Error(EINVAL, fmt::format("'{}' is not a choice of frames", text), {}, "choose all, user or own");
}

class ProfileCommand final : public ReadingCommand {
  std::vector<Option> own_options() override {
    using Text = const std::string&;
    return symbols_.add_to({
        flag("--tree", "The call tree, in place of the list of functions", wants_tree_),
        flag("--flame-graph", "Draw the tree, as SVG", wants_flame_graph_),
        flag("--callers", "The tree upside down: each function, with its callers below it", wants_callers_),
        {"-o,--output", "FILE", "Where the flame graph goes (weft.svg); - is the standard output",
         [this](Text path) { picture_path_ = path; }},
        flag("--json", "Print one JSON object", is_json_),
        {"-n,--limit", "COUNT", "The most rows or frames (100 in text, all in JSON, 10,000 in a flame graph)",
         [this](Text text) { limit_ = parse_count(text, 1); }},
        flag("--off-cpu", "The time for which threads were blocked or runnable", options_.off_cpu),
        {"--weight", "FIELD", "Add up this field of the events, in place of counting them",
         [this](Text name) { options_.weight = name; }},
        {"--span", "GLOB", "Only what threads did inside these spans; can be repeated",
         [this](Text pattern) { options_.spans.push_back(pattern); }},
        {"--by",
         "thread|event",
         "Put each stack below the name of its thread or event",
         [this](Text text) { options_.by = parse_grouping(text); },
         {"thread", "event"}},
        {"--frames",
         "all|user|own",
         "Count the kernel's frames, or the system's libraries' too, in their callers",
         [this](Text text) { options_.frames = parse_frames(text); },
         {"all", "user", "own"}},
        {"--call", "N", "Of instructions: only this traced call",
         [this](Text text) { options_.call = parse_count(text, 1); }},
        flag("--instructions", "Count instructions, though the trace has each call's time",
             options_.counts_instructions),
        {"--slowest", "GLOB",
         "Of a trace with --times: the slowest single calls of these functions, or with '*' of all",
         [this](Text pattern) { options_.slowest = pattern; }},
        {"--annotate", "FUNCTION", "Of instructions: its source and code, with counts and branch outcomes",
         [this](Text name) { annotated_ = name; }},
    });
  }

  bool shows_tree() const { return wants_tree_ || wants_callers_ || wants_flame_graph_; }
  bool asks_for_stacks() const { return selection().narrows() || analysis::chooses_stacks(options_, {}); }

  void check_options() const override {
    if (shows_tree() && !annotated_.empty())
      throw UsageError{std::string("--annotate does not go with ") + (wants_tree_      ? "--tree"
                                                                      : wants_callers_ ? "--callers"
                                                                                       : "--flame-graph")};
    if (!options_.slowest.empty() && (shows_tree() || !annotated_.empty() || options_.counts_instructions))
      throw UsageError{"--slowest lists calls by time, and goes with no tree, --annotate or --instructions"};
    if (wants_flame_graph_ && is_json_) throw UsageError{"--flame-graph does not go with --json"};
    if (picture_path_ && !wants_flame_graph_) throw UsageError{"-o needs --flame-graph"};
    if ((options_.call || !annotated_.empty()) && asks_for_stacks())
      throw UsageError{std::string(options_.call ? "--call" : "--annotate") +
                       " is for instructions, and goes with no option that chooses stacks"};
    if (options_.off_cpu &&
        (selection().picks_events() || !options_.weight.empty() || options_.by == Grouping::event))
      throw UsageError{
          "--off-cpu needs every event, so it goes with no option that picks, weighs or groups events"};
    if (wants_flame_graph_) check_picture_path(picture_path(), ".svg");
  }

  std::string picture_path() const { return picture_path_.value_or("weft.svg"); }

  uint64_t read(Reader& reader, present::Output& output) override {
    if (!asks_for_stacks()) check_one_instruction_trace(reader);
    if (!annotated_.empty()) return show_annotation(reader, output);
    options_.symbols = symbols_.result();
    options_.slowest_count = limit_.value_or(options_.slowest_count);
    options_.view = wants_callers_ ? Profile::View::callers
                    : shows_tree() ? Profile::View::tree
                                   : Profile::View::functions;
    const Profile profile = analysis::profile_trace(reader, options_);
    for (const std::string& warning : present::profile_warnings(profile)) print_warning(warning);
    if (wants_flame_graph_) {
      write_flame_graph(profile, output);
    } else {
      (is_json_ ? present::put_json_profile : present::put_text_profile)(output, profile, limit_);
    }
    return profile.subject == Profile::Subject::instructions ? profile.traced_calls
                                                             : profile.tree[0].counts.count;
  }

  uint64_t show_annotation(Reader& reader, present::Output& output) const {
    const analysis::ProfiledLog profiled(reader, options_.call);
    const auto instructions = analysis::annotate(profiled.profile, profiled.log->code(), annotated_);
    (is_json_ ? present::put_json_annotation : present::put_text_annotation)(output, profiled, instructions);
    return profiled.profile.traced_calls;
  }

  void write_flame_graph(const Profile& profile, present::Output& output) const {
    const uint64_t size_bytes = write_picture(picture_path(), output, [&](present::Output& to) {
      present::put_flame_graph(to, profile, limit_.value_or(default_flame_frames));
    });
    if (picture_path() != "-")
      print_note(fmt::format("wrote {} ({}): {}", picture_path(), format_size(size_bytes),
                             present::describe_profile(profile)));
  }

  SymbolOptionParser symbols_;
  ProfileOptions options_;
  bool wants_tree_ = false;
  bool wants_callers_ = false;
  bool wants_flame_graph_ = false;
  bool is_json_ = false;
  std::optional<uint64_t> limit_;
  std::optional<std::string> picture_path_;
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
