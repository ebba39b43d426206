#include "analysis/profiles/profile_trace.hpp"

#include "analysis/instructions/trace_log.hpp"
#include "analysis/kept_detail.hpp"
#include "analysis/profiles/event_profiler.hpp"
#include "analysis/profiles/off_cpu.hpp"
#include "base/error.hpp"

namespace weft::analysis {
namespace {

[[noreturn]] void throw_empty_profile(const Profile& profile, bool is_narrowed) {
  const bool is_off_cpu = profile.subject == Profile::Subject::off_cpu;
  if (is_narrowed) {
    throw Error(ENODATA, "there is nothing to profile",
                is_off_cpu ? "no selected thread left the CPU" : "no selected event has a stack",
                "select more, or record with --explain, --sample or --context callstack-user");
  }
  if (is_off_cpu) {
    throw Error(ENODATA, "there is nothing to profile",
                "the trace shows no thread both leaving a CPU and coming back",
                "record with 'weft record --explain'");
  }
  if (profile.subject == Profile::Subject::samples) {
    throw Error(ENODATA, "there is nothing to profile",
                "the program used too little of the CPU to be sampled",
                "try --off-cpu or -e EVENT, or record with more samples a second");
  }
  throw Error(ENODATA, "there is nothing to profile", "the trace has no samples, stacks or instructions",
              "record with --explain, --sample 1000 or --context callstack-user, or with 'weft itrace'");
}

bool has_any_detail(const Reader& reader) {
  return std::ranges::any_of(read_kept_detail(reader), [](const KeptDetail& kept) {
    return !kept.is_marked || kept.stretches.omitted_since_ns(0, INT64_MAX - 1) != INT64_MIN;
  });
}

bool chooses_calls(const ProfileOptions& options) {
  return options.call || options.counts_instructions || !options.slowest.empty();
}

Profile profile_selected_stacks(Reader& reader, const reader::Selection& selection,
                                const ProfileOptions& options) {
  if (chooses_calls(options)) {
    throw Error(EINVAL, "a call cannot be chosen in a profile of stacks",
                "calls are those of an instruction trace",
                "leave out the call, or the options and selection that choose stacks");
  }
  if (options.off_cpu &&
      (selection.picks_events() || !options.weight.empty() || options.by == Grouping::event)) {
    throw Error(EINVAL, "time off the CPU cannot be profiled in this way",
                "that needs every event of the scheduler", "do not pick, weigh or group events");
  }
  // Every wait ends in the scheduler, whose functions would otherwise head a list or an inverted tree.
  const bool hides_system = options.off_cpu && options.view != Profile::View::tree;
  const StackRequest request = {.events = selection.events,
                                .weight_field = options.weight,
                                .spans = options.spans,
                                .grouping = options.by,
                                .frames = options.frames.value_or(hides_system ? Frames::own : Frames::all),
                                .wants_lines = options.symbols.wants_lines};
  // The caller's function gets the warnings on its own thread.
  std::vector<Warning> warnings;
  SymbolOptions symbols = options.symbols;
  symbols.on_warning = [&](const Warning& warning) { warnings.push_back(warning); };
  Symbolizer symbolizer(reader, symbols);
  const std::optional<int64_t> threshold_ns = threshold_ns_of(reader);
  if (threshold_ns && !has_any_detail(reader)) {
    throw Error(ENODATA, "there is nothing to profile", "no span was slow enough for its detail to be kept",
                "record without --keep-slower-than");
  }
  Profile profile = (options.off_cpu ? profile_off_cpu : profile_stacks)(reader, symbolizer, request);
  if (options.symbols.on_warning) std::ranges::for_each(warnings, options.symbols.on_warning);
  profile.threshold_ns = threshold_ns;
  if (profile.tree[0].counts.count == 0)
    throw_empty_profile(profile, selection.narrows() || !options.spans.empty());
  return profile;
}

}  // namespace

bool chooses_stacks(const ProfileOptions& options, const reader::Selection& selection) {
  return options.off_cpu || !options.weight.empty() || !options.spans.empty() ||
         options.by != Grouping::none || options.frames || selection.narrows();
}

Profile profile_trace(Reader& reader, const ProfileOptions& options) {
  const reader::Selection selection = reader::selection_of(reader);
  Profile profile;
  if (!chooses_stacks(options, selection) && (chooses_calls(options) || find_instruction_trace(reader))) {
    profile = profile_log(*open_only_log(reader), options);
  } else {
    profile = profile_selected_stacks(reader, selection, options);
  }
  profile.view = options.view;
  if (options.view == Profile::View::callers && !profile.slowest_calls) return by_callers(std::move(profile));
  return profile;
}

}  // namespace weft::analysis
