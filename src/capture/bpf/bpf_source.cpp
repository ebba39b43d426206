#include "capture/bpf/bpf_source.hpp"

#include <algorithm>
#include <future>

#include "capture/bpf/event_rings.hpp"
#include "capture/bpf/sample_governor.hpp"
#include "capture/bpf/samplers.hpp"
#include "capture/bpf/scheduler_writer.hpp"
#include "capture/bpf/socket_reader.hpp"
#include "capture/bpf/stack_ring.hpp"
#include "capture/bpf/stack_writer.hpp"
#include "capture/commands/command_log.hpp"
#include "capture/go/processes.hpp"
#include "capture/quotas/cpu_hierarchy.hpp"
#include "capture/tracefs/printing_files.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t bpf_idle_period_ns = 50'000'000;
/// The names of a JVM's or V8's frames are read from the process, before they move or it ends.
constexpr uint64_t runtime_idle_period_ns = 10'000'000;
/// A few milliseconds' work each, after which the other sources get their turn.
constexpr size_t events_per_turn = 1 << 18, stacks_per_turn = 1024;
/// From this size on, the Python part of a sample costs over half as much as all the rest.
constexpr size_t deep_python_bytes = sizeof(python_thread) + 24 * sizeof(python_frame);

/// With the kernel's formats, a reader words the events as the kernel does. BPF itself needs no tracefs.
void store_scheduler_formats(ctf_writer::TraceWriter& trace) {
  std::optional<Tracefs> tracefs;
  try {
    tracefs = open_tracefs(TracefsUse::list);
  } catch (const Error&) {
    return;
  }
  PrintingFiles files(*tracefs, trace);
  for (const char* name : SchedulerWriter::event_names) {
    if (const std::optional<KernelEvent> event = load_kernel_event(*tracefs, name)) files.add_format(*event);
  }
}

class BpfSource final : public Source {
 public:
  BpfSource(const BpfPlan& plan, std::shared_ptr<KernelStacks> kernel_stacks)
      : plan_(plan),
        kernel_stacks_(std::move(kernel_stacks)),
        programs_(plan),
        samplers_(programs_, plan),
        event_rings_(programs_.event_rings(), programs_.fixed_settings()),
        stack_ring_(programs_.stack_ring(), [this](std::span<const std::byte> record) { take(record); }) {}

  void start(Output& output, const Target& target) override {
    output_ = &output;
    target_ = target;
    output.trace().write_side_file("switches", "scheduler throughout marks-recorded-threads\n");
    store_scheduler_formats(output.trace());
    scheduler_.emplace(output.open_sink("scheduler", plan_));
    stacks_.emplace(output, plan_, StackWriter::Tools{files_, processes_, *kernel_stacks_, programs_});
    const auto on_first_go = [this] {
      control_.has_go = 1;
      programs_.set_control(control_);
    };
    const auto on_late_go = [this](uint32_t pid, uint64_t since_ns) {
      if (sockets_) sockets_->see_late_go(pid, since_ns);
    };
    go_.emplace(
        output, plan_,
        GoProcesses::Tools{files_, processes_, stacks_->mapping_log(), programs_, on_first_go, on_late_go});

    control_.recorder_pid = ::getpid();
    if (const std::optional<CpuHierarchy> hierarchy = CpuHierarchy::find())
      control_.cpu_root_id = hierarchy->root_id();
    control_.includes_children = target.includes_children;
    control_.target_kind = target.kind == Target::system   ? TARGET_SYSTEM
                           : target.kind == Target::cgroup ? TARGET_CGROUP
                                                           : TARGET_PROCESSES;
    if (target.kind == Target::cgroup) {
      control_.cgroup_id = target.group->id;
      control_.cgroup_hierarchy = target.group->hierarchy_id;
    }
    if (!plan_.logged_command.empty()) commands_.emplace(output, plan_, plan_.logged_command);
    control_.records_commands = commands_.has_value();
    control_.awaits_exec = target.kind == Target::launched;
    follow_target();
    control_.awaits_exec = 0;
    if (target.kind == Target::launched) go_->await_launch(target.pid(), plan_.logged_command);
    programs_.set_control(control_);
    if (programs_.sees_sockets()) {
      sockets_.emplace(programs_, output.open_sink("requests", plan_),
                       AwaitLog(stacks_->python_processes(), output.frame_log()));
    } else if (plan_.finds_requests && target.kind != Target::launched) {
      output.warn(
          "--explain will find no requests on sockets\n  cause: that needs Linux 6.3\n  next: record with "
          "--probe "
          "FUNCTION to make spans, or with --no-requests");
    }
    samplers_.set_enabled(true);
    if (target.kind != Target::launched) list_waiting(LIST_NEW);
    has_started_ = true;
  }

  std::vector<int> wake_descriptors() const override { return {stack_ring_.wake_descriptor()}; }

  uint64_t drain() override {
    if (sockets_) sockets_->check_sockets(kernel_clock_ns());
    go_->govern_probes(kernel_clock_ns());
    const bool has_emptied_rings = write_records(events_per_turn, stacks_per_turn);
    const uint64_t now_ns = kernel_clock_ns();
    const bool is_busy = sample_governor_.is_busy_at(now_ns),
               is_deep = deep_sample_governor_.is_busy_at(now_ns);
    // Goroutines are looked at in each sample, and a wait that falls between two would count as running.
    samplers_.set_load(is_busy && control_.has_go == 0, is_deep && control_.has_go == 0);
    if (!has_emptied_rings) return 0;
    const uint64_t look_ns = sockets_ && control_.is_paused == 0 ? sockets_->look_at_tasks() : UINT64_MAX;
    if (!stacks_->has_met_runtime()) return std::min(look_ns, bpf_idle_period_ns);
    if (target_.kind == Target::launched && control_.is_paused == 0) preview_waits();
    return std::min(look_ns, runtime_idle_period_ns);
  }

  std::vector<uint32_t> followed_processes() const override { return processes_.pids(); }

  uint64_t undecided_since_ns() const override {
    const uint64_t since_ns = sockets_ ? sockets_->undecided_since_ns() : UINT64_MAX;
    return since_ns != UINT64_MAX ? since_ns + time_namespace_shift_ns() : since_ns;
  }

  void set_paused(bool is_paused) override {
    // The sinks discard what is dated from now on.
    if (is_paused) list_unfinished_waits();
    if (!is_paused && sockets_) {
      settle_requests();
      sockets_->forget_requests();
    }
    if (!is_paused) go_->forget_goroutines();
    control_.is_paused = is_paused;
    programs_.set_control(control_);
    samplers_.set_enabled(!is_paused);
    if (!is_paused) list_waiting(LIST_ALL);
  }

  void write_side_files() override {
    list_unfinished_waits();
    if (sockets_) settle_requests();
    stacks_->write_side_files();
  }

  void stop() override {
    samplers_.set_enabled(false);
    list_unfinished_waits();
    if (sockets_) sockets_->check_sockets(kernel_clock_ns(), true);
    control_.is_paused = 1;
    programs_.set_control(control_);
    go_->stop();
    programs_.detach();
  }

  void finish() override {
    write_records(SIZE_MAX, SIZE_MAX);
    if (sockets_) sockets_->settle();
    samplers_.warn_of_missed_cpus(*output_);
    stacks_->write_side_files();
  }

  std::string explain_silence() const override {
    return "The program caused none of the kernel events that --explain records.";
  }

 private:
  /// Returns whether it has emptied the rings.
  bool write_records(size_t most_events, size_t most_stacks) {
    // First, so that what these count as lost is older than what stays in the rings.
    const std::vector<cpu_state> cpus = programs_.read_cpus();
    const uint64_t now_ns = kernel_clock_ns();
    const bool has_all_events = read_events(most_events);
    const bool has_all_stacks = stack_ring_.read(most_stacks);
    uint64_t lost_process_count = 0;
    for (uint32_t cpu = 0; cpu < cpus.size(); ++cpu) {
      if (has_all_events) scheduler_->losses().see(cpu, cpus[cpu].lost_count, now_ns);
      if (has_all_stacks) stacks_->losses().see(cpu, cpus[cpu].lost_stack_count, now_ns);
      lost_process_count += cpus[cpu].lost_process_count;
    }
    if (sockets_) {
      sockets_->see_loss(scheduler_->losses().lost_until_ns());
      sockets_->advance(now_ns, has_all_events);
    }
    if (has_all_stacks) catch_up_with_processes(lost_process_count);
    kernel_stacks_->flush(*output_);
    drained_ns_ = now_ns;
    return has_all_events && has_all_stacks;
  }

  void settle_requests() {
    sockets_->check_sockets(kernel_clock_ns(), true);
    read_events(events_per_turn);
    sockets_->settle();
  }

  /// Returns whether it has emptied the CPUs' rings.
  bool read_events(size_t most_events) {
    return event_rings_.read(most_events, [this](std::span<const std::byte> bytes) {
      // Every record is aligned.
      const auto& header = *reinterpret_cast<const record_header*>(bytes.data());
      if (header.kind == RECORD_GOROUTINE || header.kind == RECORD_GOROUTINE_WAKE)
        return write_goroutine(reinterpret_cast<const goroutine_record&>(header));
      SocketReader::takes(header) ? sockets_->add(bytes) : scheduler_->write(bytes);
    });
  }

  void write_goroutine(const goroutine_record& record) {
    go_->write(record);
    if (sockets_ && record.header.kind == RECORD_GOROUTINE_WAKE) sockets_->add_wake(record);
  }

  void catch_up_with_processes(uint64_t lost_count) {
    for (const char* program : {"on_new_task", "on_exec"})
      lost_count += programs_.count_skipped_runs(program);
    const bool has_lost = std::exchange(lost_process_count_, lost_count) != lost_count;
    // Those programs run for every mmap on the machine, so few of their skipped runs had anything to report.
    const bool has_skipped = programs_.take_skipped_mappings();
    if (has_skipped) processes_.doubt_mappings();
    const bool has_missed_code = stacks_->take_unknown_code() && has_skipped;
    if (has_lost || has_missed_code) {
      output_->warn(
          "threads and libraries came and went faster than weft could follow; some stacks may be cut or lack "
          "names");
    }
    if (has_lost) processes_.forget_mappings();
    if (!std::exchange(has_cgroup_changed_, false) && !has_lost) return;
    follow_target();
    if (control_.is_paused == 0) list_waiting(LIST_NEW);
  }

  /// A record of the stack ring.
  void take(std::span<const std::byte> bytes) {
    // The kernel aligns every record.
    const auto& header = *reinterpret_cast<const record_header*>(bytes.data());
    if (header.kind < RECORD_MAPPING) {
      stacks_->losses().see(header.cpu, header.lost_count, header.time_ns);
      const auto& stack = reinterpret_cast<const stack_record&>(header);
      if (header.kind == RECORD_SAMPLE) {
        sample_governor_.add_sample(header.cpu, stack.sample.period);
        if (stack.python_size >= deep_python_bytes)
          deep_sample_governor_.add_sample(header.cpu, stack.sample.period);
      }
      return stacks_->write(stack, header.time_ns);
    }
    apply(reinterpret_cast<const process_record&>(header));
    has_cgroup_changed_ |= header.kind == RECORD_FOLLOWED || header.kind == RECORD_UNFOLLOWED;
  }

  void apply(const process_record& record) {
    if (commands_) log_command(record);
    if (record.header.kind == RECORD_COMMAND) return;
    processes_.apply(record);
    stacks_->apply(record);
    go_->apply(record);
    const bool has_moved = record.header.kind == RECORD_FOLLOWED || record.header.kind == RECORD_UNFOLLOWED;
    if (has_moved && has_started_ && target_.kind == Target::cgroup) scheduler_->write_membership(record);
  }

  void log_command(const process_record& record) {
    const uint64_t time_ns = record.header.time_ns;
    if (record.header.kind == RECORD_FORK) commands_->start(time_ns, record.pid, record.parent_pid);
    if (record.header.kind == RECORD_PROCESS_END) commands_->exit(time_ns, record.pid);
    if (record.header.kind != RECORD_COMMAND) return;
    const auto& command = reinterpret_cast<const mapping_record&>(record);
    commands_->exec(time_ns, record.pid,
                    {command.path, std::min<size_t>(command.path_size, sizeof command.path)});
  }

  /// The programs follow what a followed thread starts, so this is done once a pass finds nothing new.
  void follow_target() {
    programs_.set_control(control_);
    for (int pass = 0; pass < max_listings; ++pass) {
      if (control_.target_kind != TARGET_PROCESSES) {
        if (!follow_threads()) return;
        continue;
      }
      const std::vector<uint32_t> pids = target_.kind == Target::launched && !has_started_
                                             ? std::vector<uint32_t>{static_cast<uint32_t>(target_.pid())}
                                             : list_target_processes(target_);
      bool has_news = false;
      for (std::span rest(pids); !rest.empty();) {
        const auto some = rest.first(std::min<size_t>(rest.size(), WEFT_WANTED_PROCESSES));
        programs_.set_wanted(some);
        has_news |= follow_threads();
        rest = rest.subspan(some.size());
      }
      if (!has_news || control_.awaits_exec != 0) return;
    }
  }

  /// Returns whether it has started or stopped following any.
  bool follow_threads() {
    bool has_news = false;
    programs_.iterate_over<process_record>("follow_targets", [&](const process_record& record) {
      apply(record);
      has_news = true;
    });
    return has_news;
  }

  /// The trace may no longer have the stack that an earlier listing gave.
  void list_unfinished_waits() {
    if (control_.is_paused != 0) return;
    list_waiting(plan_.drops_old_events ? LIST_ALL : LIST_UNLISTED, drained_ns_);
    go_->write_unfinished(drained_ns_);
  }

  /// A wait's stack comes when the wait ends, and a program that then exits has gone before its frames can be
  /// named. So they are read while it waits, in at most a twentieth of the recorder's time.
  void preview_waits() {
    constexpr uint64_t least_wait_ns = 20'000'000, time_share = 20;
    const uint64_t now_ns = kernel_clock_ns(), cpu_ns = thread_cpu_ns();
    if (now_ns < next_preview_ns_) return;
    control_.preview_from_ns = std::exchange(control_.preview_until_ns, now_ns - least_wait_ns);
    list_waiting(LIST_PREVIEW);
    next_preview_ns_ = now_ns + std::max(least_wait_ns, time_share * (thread_cpu_ns() - cpu_ns));
  }

  /// Writes the stacks of threads that are waiting. Each is dated `latest_ns` at the latest, if its wait had
  /// begun by then.
  void list_waiting(listing which, uint64_t latest_ns = UINT64_MAX) {
    // The process table must know what the threads have mapped by now.
    stack_ring_.read(SIZE_MAX);
    control_.listing = static_cast<uint8_t>(which);
    programs_.set_control(control_);
    // Each record is taken from the front of the bytes, where it is aligned.
    programs_.iterate("list_waiting", [&](std::span<const std::byte> bytes) -> size_t {
      const auto* const record = reinterpret_cast<const stack_record*>(bytes.data());
      if (bytes.size() < sizeof *record) return 0;
      const size_t size = sizeof *record + record->user.size + record->python_size;
      if (bytes.size() < size) return 0;
      const uint64_t listed_ns = record->header.time_ns;
      const uint64_t time_ns = std::clamp<uint64_t>(latest_ns, listed_ns - record->off_cpu_ns / 2, listed_ns);
      which == LIST_PREVIEW ? stacks_->preview(*record) : stacks_->write(*record, time_ns);
      return size;
    });
    kernel_stacks_->flush(*output_);
  }

  BpfPlan plan_;
  std::shared_ptr<KernelStacks> kernel_stacks_;
  BpfPrograms programs_;
  Samplers samplers_;
  SampleGovernor sample_governor_, deep_sample_governor_;
  EventRings event_rings_;
  StackRing stack_ring_;
  CodeFiles files_;
  ProcessTable processes_{files_};
  std::optional<SchedulerWriter> scheduler_;
  std::optional<StackWriter> stacks_;
  std::optional<GoProcesses> go_;
  std::optional<SocketReader> sockets_;
  std::optional<CommandLog> commands_;
  Output* output_ = nullptr;
  Target target_;
  control control_{};
  uint64_t drained_ns_ = 0, next_preview_ns_ = 0;
  uint64_t lost_process_count_ = 0;
  bool has_started_ = false;
  bool has_cgroup_changed_ = false;
};

}  // namespace

std::unique_ptr<Source> open_bpf_source(const BpfPlan& plan,
                                        const std::shared_ptr<KernelStacks>& kernel_stacks) {
  // Reading the kernel's symbols takes as long as verifying the programs.
  std::future<void> reading = std::async(std::launch::async, &KernelStacks::read_symbols, kernel_stacks);
  auto source = std::make_unique<BpfSource>(plan, kernel_stacks);
  reading.get();
  return source;
}

}  // namespace weft::capture
