#include "capture/tracefs/tracefs_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.hpp"
#include "capture/kernel_buffers.hpp"
#include "capture/tracefs/record_writer.hpp"
#include "capture/tracefs/selection.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t tracefs_idle_period_ns = 50'000'000;
/// The kernel does not announce a new user event, and the program emits none until we enable it.
constexpr uint64_t user_event_period_ns = 2'000'000;
/// Records are written this long after the changes to threads, since one tracepoint reaches the two
/// instances at slightly different times.
constexpr uint64_t ordering_delay_ns = 100'000;
/// A few milliseconds' work, after which the other sources get their turn.
constexpr size_t pages_per_turn = 512;

uint64_t cpu_buffer_bytes(const TracefsPlan& channel) {
  const uint64_t cpus = std::max(::sysconf(_SC_NPROCESSORS_ONLN), 1L);
  if (channel.buffer_bytes == 0) return std::clamp(256 * mebibyte / cpus, 2 * mebibyte, 16 * mebibyte);
  check_kernel_buffers(channel.buffer_bytes, cpus);
  return channel.buffer_bytes;
}

Tracefs open_and_clean_tracefs() {
  Tracefs tracefs = open_tracefs(TracefsUse::record);
  remove_abandoned_instances(tracefs);
  return tracefs;
}

class TracefsSource final : public Source {
 public:
  explicit TracefsSource(const TracefsPlan& channel)
      : channel_(channel),
        tracefs_(open_and_clean_tracefs()),
        available_(tracefs_),
        selected_(select_events(available_, channel.kernel_events)),
        instance_(tracefs_, cpu_buffer_bytes(channel)),
        threads_(tracefs_, available_) {
    if (!channel.graphed_functions.empty()) {
      instance_.trace_function_graph();
      graph_.emplace(tracefs_, channel.graphed_functions);
    }
    buffers_ = open_cpu_buffers(instance_);
    for (const SelectedEvent& selected : selected_) apply_filter(instance_, selected);
    awaits_user_events_ = std::ranges::any_of(channel.kernel_events, [](const Selection& selection) {
      return names_user_events(selection.pattern);
    });
  }

  void start(Output& output, const Target& target) override {
    output_ = &output;
    writer_.emplace(tracefs_, threads_, output.trace(), output.open_sink("kernel", channel_));
    threads_.follow(output, target, instance_);
    for (SelectedEvent& selected : std::exchange(selected_, {})) enable(std::move(selected.event));
    if (graph_) {
      for (const KernelEvent& event : graph_->events()) writer_->add_event(event, channel_.contexts.states);
    }
    if (channel_.has_interrupt_stacks) enable_interrupt_stacks();
    instance_.set_recording(true);
  }

  std::vector<int> wake_descriptors() const override {
    std::vector<int> descriptors = threads_.wake_descriptors();
    for (const CpuBuffer& buffer : buffers_) descriptors.push_back(buffer.descriptor());
    return descriptors;
  }

  uint64_t drain() override {
    if (available_.has_user_events()) enable_new_user_events();
    threads_.check_cgroup();
    const uint64_t now_ns = kernel_clock_ns();
    threads_.update(now_ns);
    const bool is_done = write_records(now_ns - ordering_delay_ns, pages_per_turn);
    uint64_t oldest_ns = now_ns - ordering_delay_ns;
    for (const CpuBuffer& buffer : buffers_) oldest_ns = std::min(oldest_ns, buffer.read_until_ns());
    threads_.forget_before(oldest_ns);
    if (!is_done) return 0;
    return awaits_user_events_ ? user_event_period_ns : tracefs_idle_period_ns;
  }

  std::vector<uint32_t> followed_processes() const override { return threads_.member_processes(); }

  void set_paused(bool is_paused) override { instance_.set_recording(!is_paused); }
  void write_side_files() override { writer_->write_side_files(); }

  void stop() override { instance_.set_recording(false); }

  void finish() override {
    threads_.update(kernel_clock_ns());
    write_records(UINT64_MAX, SIZE_MAX);
    for (CpuBuffer& buffer : buffers_) {
      buffer.finish();
      writer_->write_losses(buffer);
    }
    write_side_files();
  }

  std::string explain_silence() const override {
    if (channel_.is_for_explain)
      return "The program caused none of the kernel events that --explain records.";
    if (graph_) return "The program called none of the kernel's functions that --function-graph picks.";
    if (known_.empty()) return "No program registered a user event that matches -e.";
    const bool has_filter = std::ranges::any_of(
        channel_.kernel_events, [](const Selection& selection) { return !selection.filter.empty(); });
    return fmt::format("The program caused none of the kernel events that -e picks{}.",
                       has_filter ? ", or none passed --filter" : "");
  }

 private:
  /// False if some CPU has more to give.
  bool write_records(uint64_t horizon_ns, size_t max_pages) {
    if (graph_) return writer_->drain(buffers_, horizon_ns, max_pages, *graph_);
    bool is_done = true;
    for (CpuBuffer& buffer : buffers_) is_done &= writer_->drain(buffer, horizon_ns, max_pages);
    return is_done;
  }

  void enable(KernelEvent event) {
    const std::string name = event.format.full_name();
    known_.insert(name);
    if (instance_.folder().write(event_folder(name) + "/enable", "1")) {
      writer_->add_event(std::move(event), channel_.contexts.states);
    } else {
      const char* const reason = std::strerror(errno);
      output_->warn(fmt::format("the kernel refused to enable {}: {}", name, reason));
    }
  }

  /// perf cannot give these stacks, as the interrupted thread is usually not one that we record.
  void enable_interrupt_stacks() {
    const std::optional<KernelEvent> stack = available_.load("ftrace:kernel_stack");
    // The flags are those of hard and soft interrupts.
    if (stack && instance_.folder().write(event_folder("sched:sched_waking") + "/trigger",
                                          "stacktrace if common_flags & 24"))
      writer_->add_interrupt_stacks(*stack);
  }

  void enable_new_user_events() {
    for (const std::string& name : available_.current_user_events()) {
      if (known_.contains(name)) continue;
      std::optional<SelectedEvent> selected = select_event(available_, channel_.kernel_events, name);
      if (!selected) continue;
      try {
        apply_filter(instance_, *selected);
        enable(std::move(selected->event));
      } catch (const Error& error) {
        if (error.code() != EINVAL && error.code() != ENOENT) throw;
        known_.insert(name);
        output_->warn(fmt::format("{} is not recorded: {}", name, error.what()));
      }
    }
  }

  TracefsPlan channel_;
  Tracefs tracefs_;
  AvailableEvents available_;
  std::vector<SelectedEvent> selected_;  ///< Until the start.
  Instance instance_;
  std::vector<CpuBuffer> buffers_;
  ThreadWatcher threads_;
  std::optional<FunctionGraph> graph_;
  std::optional<RecordWriter> writer_;
  std::set<std::string> known_;  ///< The events that we have enabled, or tried to.
  Output* output_ = nullptr;
  bool awaits_user_events_ = false;
};

}  // namespace

std::unique_ptr<Source> open_tracefs_source(const TracefsPlan& channel) {
  return std::make_unique<TracefsSource>(channel);
}

}  // namespace weft::capture
