#include "convert/perfetto/calls.hpp"

#include "convert/calls.hpp"
#include "convert/perfetto/annotations.hpp"
#include "reader/merger.hpp"

namespace weft::convert::perfetto {
namespace {

using analysis::InstructionProfile;

struct ClockReading {
  uint64_t instructions;
  int64_t time_ns;
};

/// Collects the readings of the clock in a first replay, since a function's time depends on the next one.
class ClockReadingFinder final : public analysis::CallObserver {
 public:
  explicit ClockReadingFinder(int64_t offset_ns) : offset_ns_(offset_ns) {}

  void enter(const InstructionProfile&, const Entry&) override {}
  void leave(const InstructionProfile&) override {}
  void pass_time(const InstructionProfile& profile, const TracedCall& call, int64_t time_ns) override {
    time_ns = reader::shift_time(time_ns, offset_ns_);
    if (std::exchange(call_, &call) == &call) time_ns = std::max(time_ns, readings.back().time_ns);
    readings.push_back({profile.instructions, time_ns});
  }

  std::vector<ClockReading> readings;

 private:
  int64_t offset_ns_;
  const TracedCall* call_ = nullptr;
};

class SliceWriter final : public analysis::CallObserver {
 public:
  SliceWriter(const Job& job, Sequence& sequence, Tracks& tracks, int64_t offset_ns,
              std::vector<ClockReading> readings)
      : range_(job.range),
        offset_ns_(offset_ns),
        sequence_(sequence),
        tracks_(tracks),
        readings_(std::move(readings)),
        category_(sequence.intern(InternedData::event_categories, "instructions")),
        count_name_(sequence.intern(InternedData::debug_annotation_names, "instructions")) {}

  void pass_time(const InstructionProfile&, const TracedCall& call, int64_t) override {
    ++next_reading_;
    if (std::exchange(call_, &call) != &call)
      track_ = tracks_.named(tracks_.thread(call.tid, call.pid, {}).track, "Instructions");
  }

  void enter(const InstructionProfile& profile, const Entry& entry) override {
    const int64_t time_ns = now_ns(profile);
    stack_.push_back({entry.function, profile.instructions, time_ns});
    if (range_.overlaps(time_ns, time_ns)) begin_slices(profile);
  }

  void leave(const InstructionProfile& profile) override {
    const int64_t time_ns = now_ns(profile);
    if (range_.overlaps(stack_.back().begin_ns, time_ns)) {
      begin_slices(profile);
      --begun_count_;
      sequence_.add_event(TrackEvent::slice_end, track_, time_ns, [&](Message& event) {
        add_annotation(event, count_name_, profile.instructions - stack_.back().since);
      });
    }
    stack_.pop_back();
  }

  uint64_t slice_count = 0;

 private:
  struct Activation {
    uint32_t function;
    uint64_t since;
    int64_t begin_ns;
  };

  /// Without the calls' own times, the time between two readings is shared evenly among the instructions.
  int64_t now_ns(const InstructionProfile& profile) const {
    if (profile.is_timed)
      return reader::shift_time(reader::shift_time(call_->begin_ns, offset_ns_), profile.net_ns);
    const ClockReading& before = readings_.at(next_reading_ - 1);
    const ClockReading& after = readings_.at(next_reading_);
    if (profile.instructions >= after.instructions)
      return before.instructions == after.instructions ? before.time_ns : after.time_ns;
    const double share = static_cast<double>(profile.instructions - before.instructions) /
                         static_cast<double>(after.instructions - before.instructions);
    return before.time_ns + static_cast<int64_t>(share * static_cast<double>(after.time_ns - before.time_ns));
  }

  /// A function that began before the range is written once it is known to reach into it.
  void begin_slices(const InstructionProfile& profile) {
    names_.resize(profile.functions.size());
    for (; begun_count_ < stack_.size(); ++begun_count_, ++slice_count) {
      const Activation& activation = stack_[begun_count_];
      uint64_t& name = names_[activation.function];
      if (name == 0)
        name = sequence_.intern(InternedData::event_names, profile.functions[activation.function].name);
      sequence_.add_event(TrackEvent::slice_begin, track_, activation.begin_ns, [&](Message& event) {
        event.add_number(TrackEvent::category_iids, category_);
        event.add_number(TrackEvent::name_iid, name);
      });
    }
  }

  TimeRange range_;
  int64_t offset_ns_;
  Sequence& sequence_;
  Tracks& tracks_;
  std::vector<ClockReading> readings_;
  size_t next_reading_ = 0;
  uint64_t category_;
  uint64_t count_name_;
  const TracedCall* call_ = nullptr;
  uint64_t track_ = 0;
  std::vector<Activation> stack_;
  size_t begun_count_ = 0;
  std::vector<uint64_t> names_;  ///< By the profile's function.
};

}  // namespace

uint64_t add_calls(const Job& job, Sequence& sequence, Tracks& tracks) {
  uint64_t count = 0;
  for (const ChosenCalls& chosen : choose_calls(job)) {
    ClockReadingFinder finder(chosen.offset_ns);
    const bool is_timed = !chosen.calls.empty() && chosen.calls[0]->has_times;
    if (!is_timed) chosen.profile(&finder);
    SliceWriter writer(job, sequence, tracks, chosen.offset_ns, std::move(finder.readings));
    job.omissions.count("gap", "instructions ran there that the trace lacks") +=
        (is_timed ? analysis::profile_times(*chosen.log, chosen.calls, &writer) : chosen.profile(&writer))
            .gaps;
    count += writer.slice_count;
  }
  return count;
}

}  // namespace weft::convert::perfetto
