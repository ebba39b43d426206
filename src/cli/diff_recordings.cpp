#include "cli/diff_recordings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/comparison/profile_changes.hpp"
#include "analysis/profiles/profile_trace.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/whole_number.hpp"
#include "cli/explain_options.hpp"
#include "cli/messages.hpp"
#include "cli/picture_file.hpp"
#include "cli/reading.hpp"
#include "present/comparison/comparison.hpp"
#include "present/profiles/flame_svg.hpp"
#include "present/profiles/wording.hpp"
#include "reader/selection.hpp"

namespace weft::cli {
namespace {

double parse_percentage(const std::string& text) {
  std::string number(trim(text));
  if (number.ends_with('%')) number.pop_back();
  if (number.starts_with('+')) number.erase(0, 1);
  const std::optional<double> percent = whole_number<double>(trim(number));
  if (!(percent >= 0))
    throw Error(EINVAL, fmt::format("'{}' is not a percentage", text), {}, "give one such as 20%");
  return percent.value_or(0);
}

}  // namespace

std::vector<Option> RecordingDiff::options() {
  using Text = const std::string&;
  std::vector<Option> all = symbols_.add_to(explain_options(options_));
  std::erase_if(all, [](const Option& option) {
    return option.names == "--top" || option.names == "--filter" || option.names == "--lines";
  });
  all.insert(
      all.end(),
      {
          {"--threshold", "PERCENT",
           "Exit with 1 if a kind's median or p99 is slower by more than this, beyond noise",
           [this](Text text) { threshold_percent_ = parse_percentage(text); }},
          flag("--flame-graph", "Also draw what grew and shrank in the profile, as SVG", wants_flame_graph_),
          flag("--off-cpu", "Draw the time for which threads were blocked or runnable", is_off_cpu_),
          {"-o,--output", "FILE", "Where the flame graph goes (weft.svg); - is the standard output",
           [this](Text path) { picture_path_ = path; }},
      });
  for (Option& option : all) {
    option.apply = [this, apply = std::move(option.apply)](Text value) {
      is_asked_for_ = true;
      apply(value);
    };
  }
  return all;
}

void RecordingDiff::check_options(const Shared& shared) const {
  if ((picture_path_ || is_off_cpu_) && !wants_flame_graph_)
    throw UsageError{std::string(picture_path_ ? "-o" : "--off-cpu") + " needs --flame-graph"};
  if (picture_path_ == "-" && shared.is_json) throw UsageError{"-o - does not go with --json"};
  if (wants_flame_graph_) check_picture_path(picture_path_.value_or("weft.svg"), ".svg");
}

void RecordingDiff::draw(const analysis::Both<Reader*>& readers, const analysis::Both<std::string>& paths,
                         present::Output& output) const {
  constexpr uint64_t most_frames = 10'000;
  const ProfileOptions options = {.view = Profile::View::tree,
                                  .off_cpu = is_off_cpu_,
                                  .spans = options_.spans,
                                  .symbols = options_.symbols};
  for (Reader* const reader : readers) reader::reset(*reader, {});
  const Profile before = analysis::profile_trace(*readers[0], options),
                after = analysis::profile_trace(*readers[1], options);
  const analysis::DifferentialProfile difference = analysis::merge_profiles({&before, &after});
  const std::string heading =
      fmt::format("From {} ({}) to {} ({})", paths[0], present::format_weight(before, before.total()),
                  paths[1], present::describe_profile(after));
  const std::string path = picture_path_.value_or("weft.svg");
  const uint64_t size_bytes = write_picture(path, output, [&](present::Output& to) {
    present::put_differential_flame_graph(to, difference, heading, most_frames);
  });
  if (path != "-") print_note(fmt::format("wrote {} ({})", path, format_size(size_bytes)));
}

bool RecordingDiff::exceeds_threshold(const analysis::RecordingComparison& comparison) const {
  if (!threshold_percent_) return false;
  // A check that could never fail must not pass.
  if (std::ranges::all_of(comparison.kinds, [](const analysis::KindChange& kind) {
        return kind.median.verdict == analysis::Verdict::too_few;
      })) {
    throw Error(ENODATA, "the threshold cannot be checked", "no kind of span occurs ten times in each trace",
                "record for longer, or choose other spans");
  }
  if (!comparison.is_slower_than(*threshold_percent_)) return false;
  print_note(fmt::format("a kind of span is more than {}% slower", *threshold_percent_));
  return true;
}

int RecordingDiff::run(const analysis::Both<std::string>& paths, const Shared& shared) {
  constexpr uint64_t max_warnings = 50;
  check_options(shared);
  options_.symbols = symbols_.result();
  Reader before = Reader::open(paths[0]), after = Reader::open(paths[1]);
  bool is_damaged = false;
  uint64_t warning_count = 0;
  for (Reader* const reader : {&before, &after}) {
    reader->on_warning([&](const Warning& warning) {
      is_damaged |= warning.is_damage;
      if (++warning_count <= max_warnings) print_trace_warning(warning);
    });
  }
  analysis::RecordingComparison comparison = analysis::compare_recordings({&before, &after}, options_);
  comparison.paths = paths;
  // Other stacks than samples can still be drawn.
  if (comparison.kinds.empty() && !comparison.cpu_ns && !wants_flame_graph_) {
    throw Error(ENODATA, "there is nothing to compare",
                "neither trace has spans, and they do not both have samples",
                "record both with 'weft record --explain', or pair two events with --between");
  }
  with_standard_output([&](present::Output& output) {
    if (picture_path_ != "-") {
      shared.is_json ? present::put_json_comparison(output, comparison, shared.limit.value_or(UINT64_MAX))
                     : present::put_text_comparison(output, comparison, shared.limit.value_or(20));
      output.flush();
    }
    if (wants_flame_graph_) draw({&before, &after}, paths, output);
  });
  const bool is_complete = std::ranges::all_of(before.traces(), &TraceInfo::complete) &&
                           std::ranges::all_of(after.traces(), &TraceInfo::complete);
  return exceeds_threshold(comparison) || (shared.is_strict && (is_damaged || !is_complete)) ? 1 : 0;
}

}  // namespace weft::cli
