#include "capture/explain.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "base/clock.hpp"
#include "capture/perf/event.hpp"
#include "capture/tracefs/catalogue.hpp"

namespace weft::capture {
namespace {

/// Not a round number, so that it keeps in step with no timer of the program's.
constexpr uint32_t default_sample_hz = 997;
/// A snapshot can lack the events of this long before it, which sources keep in order to sort them.
constexpr uint64_t held_back_ns = 20'000'000;

/// Says what is missing, and marks how far the recording reaches. A program that hangs has no events, so
/// nothing else would show for how long.
class ExplainSource final : public Source {
 public:
  ExplainSource(ChannelOptions channel, std::string shortfall)
      : channel_(std::move(channel)), shortfall_(std::move(shortfall)) {}

  void start(Output& output, const Target&) override {
    if (!shortfall_.empty()) output.warn(shortfall_);
    sink_ = &output.open_sink("checkpoints", channel_);
    id_ = sink_->declare({.name = "weft:checkpoint"});
  }
  uint64_t drain() override {
    if (!is_paused_) running_ns_ = monotonic_ns();
    return UINT64_MAX;
  }
  void set_paused(bool is_paused) override {
    is_paused_ = is_paused;
    if (is_paused) mark(0);
  }
  void write_side_files() override { mark(held_back_ns); }
  void finish() override { mark(0); }
  std::string explain_silence() const override { return {}; }

 private:
  void mark(uint64_t margin_ns) {
    if (running_ns_ > marked_ns_ + margin_ns)
      sink_->add_event({}, marked_ns_ = running_ns_ - margin_ns, id_, 0);
  }

  ChannelOptions channel_;
  std::string shortfall_;
  ctf_writer::EventSink* sink_ = nullptr;
  ctf_writer::EventId id_{};
  bool is_paused_ = false;
  uint64_t running_ns_ = 0;  ///< The latest time at which every source is known to have been running.
  uint64_t marked_ns_ = 0;
};

/// What this user can have, and the first refusal of anything more.
struct Access {
  std::optional<Tracefs> tracefs;
  bool has_perf = false, has_perf_tracepoints = false;
  std::optional<Error> refusal;
};

bool can_open_perf_tracepoint(const Tracefs& tracefs) {
  // Closing a tracepoint takes the kernel a while, so root is asked only whether it may see the kernel at
  // all.
  if (::geteuid() == 0) return can_open_perf_event(perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY));
  const std::optional<KernelEvent> event = Catalogue(tracefs).load("sched:sched_switch");
  if (!event) return false;
  perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, event->format.id);
  attributes.sample_type = PERF_SAMPLE_RAW;
  return can_open_perf_event(attributes);
}

Access find_access() {
  Access access;
  try {
    access.tracefs = open_tracefs(TracefsUse::record);
  } catch (const Error& error) {
    access.refusal = error;
  }
  perf_event_attr own = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  own.exclude_kernel = 1;
  access.has_perf = can_open_perf_event(own);
  access.has_perf_tracepoints =
      access.has_perf && access.tracefs && can_open_perf_tracepoint(*access.tracefs);
  if (!access.has_perf_tracepoints && !access.refusal) access.refusal = perf_error(errno, "stacks");
  return access;
}

/// Before Linux 5.17 they would go to tracefs's top buffer, which is not ours.
bool keeps_triggered_stacks_in_instance() {
  utsname machine{};
  return ::uname(&machine) == 0 && ::strverscmp(machine.release, "5.17") >= 0;
}

std::string describe_shortfall(const Access& access, bool has_scheduler) {
  if (!access.refusal) return {};
  const char* const missing =
      has_scheduler ? access.has_perf ? "where threads wait" : "where threads wait and which functions run"
      : access.has_perf
          ? "where threads wait, who wakes them, their system calls and their time in the kernel"
          : "everything but the spans themselves";
  return fmt::format("--explain is missing {}\n  cause: {}\n  next: {}", missing, access.refusal->cause(),
                     access.refusal->remedy());
}

}  // namespace

std::unique_ptr<Source> fill_explain_channel(RecordingOptions& options, bool avoids_tracefs) {
  const Access access = find_access();
  ChannelOptions& channel = options.channels.back();
  if (channel.sample_hz == 0 || !access.has_perf) channel.sample_hz = access.has_perf ? default_sample_hz : 0;
  if (access.has_perf) {
    channel.samples_faults = true;
    channel.has_own_switches = !access.tracefs || avoids_tracefs;
    channel.has_scheduler_stacks = access.has_perf_tracepoints;
  }
  const bool has_scheduler = avoids_tracefs ? access.has_perf_tracepoints : access.tracefs.has_value();
  if (has_scheduler) {
    // An event that the user has picked as well is then recorded once.
    ChannelOptions& host = *std::ranges::find_if(options.channels, [&](const ChannelOptions& other) {
      return other.explains || (!other.kernel_events.empty() && !other.contexts.needs_perf() &&
                                other.overwrite == channel.overwrite);
    });
    host.has_interrupt_stacks = keeps_triggered_stacks_in_instance();
    std::vector<std::string> names = {"raw_syscalls:sys_enter", "raw_syscalls:sys_exit",
                                      "sched:sched_wakeup_new"};
    if (!avoids_tracefs) names.insert(names.end(), {"sched:sched_switch", "sched:sched_waking"});
    for (std::string& name : names) {
      if (access.tracefs->top.has(event_folder(name))) host.kernel_events.push_back({std::move(name)});
    }
  }
  return std::make_unique<ExplainSource>(channel, describe_shortfall(access, has_scheduler));
}

}  // namespace weft::capture
