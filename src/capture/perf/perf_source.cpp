#include "capture/perf/perf_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/proc.hpp"
#include "capture/perf/cpus.hpp"
#include "capture/perf/follower.hpp"
#include "capture/probes/probes.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t perf_idle_period_ns = 20'000'000;
constexpr uint64_t mapping_period_ns = 200'000;
/// A few milliseconds' work, after which the other sources get their turn.
constexpr size_t records_per_turn = 4096;

/// How much of its stack is copied for a thread that leaves its CPU, and for one that wakes another.
constexpr uint32_t waiter_stack_bytes = 16384, waker_stack_bytes = 8192;

/// Adds stack:switch and stack:waking. They are sched_switch and sched_waking under other names, so that no
/// reader counts a switch or a wake-up twice when tracefs reports it too.
void add_scheduler_stacks(PerfChannel& channel, const AvailableEvents& available) {
  const Contexts& contexts = channel.plan().contexts;
  const bool is_size_given = contexts.stack_bytes != Contexts().stack_bytes;
  const auto add = [&](const std::string& name, const char* filter, uint32_t kernel_depth,
                       uint32_t user_bytes) {
    PerfEvent event = {.selected = select_events(available, {{"sched:sched_" + name, filter}}).at(0),
                       .has_message = false,
                       .is_delivered_twice = name == "waking"};
    event.selected.event.format.system = "stack";
    event.selected.event.format.name = name;
    channel.add(std::move(event), {kernel_depth, is_size_given ? contexts.stack_bytes : user_bytes});
  };
  add("switch", "", contexts.stack_depth, waiter_stack_bytes);
  // The flag marks a hard interrupt, where the running thread is not the waker.
  add("waking", "!(common_flags & 8)", 0, waker_stack_bytes);
}

/// perf only reads tracefs, but a refusal should name what the user has asked for.
Tracefs open_tracefs_for(const PerfPlan& plan) {
  try {
    return open_tracefs(TracefsUse::list);
  } catch (const Error& error) {
    throw Error(error.code(), plan.probes.empty() ? "cannot record kernel events" : "cannot record probes",
                error.cause(), error.remedy());
  }
}

class PerfSource final : public Source {
 public:
  PerfSource(const std::vector<PerfPlan>& channels, std::string program,
             std::shared_ptr<KernelStacks> kernel_stacks)
      : program_(std::move(program)), kernel_stacks_(std::move(kernel_stacks)) {
    for (const PerfPlan& plan : channels) {
      if (!tracefs_ && (!plan.kernel_events.empty() || !plan.probes.empty() || plan.has_scheduler_stacks))
        tracefs_ = open_tracefs_for(plan);
      if (!probes_ && !plan.probes.empty()) probes_.emplace(*tracefs_);
    }
    processes_.emplace(files_);
    for (const PerfPlan& plan : channels) {
      PerfChannel& channel = channels_.emplace_back(plan);
      if (plan.has_scheduler_stacks) add_scheduler_stacks(channel, AvailableEvents(*tracefs_));
      if (plan.kernel_events.empty()) continue;
      for (SelectedEvent& selected : select_events(AvailableEvents(*tracefs_), plan.kernel_events))
        channel.add({std::move(selected)});
    }
  }

  void start(Output& output, const Target& target) override {
    output_ = &output;
    target_ = target;
    if (probes_) add_probes(output, target);
    sets_.emplace(channels_, *processes_);
    const bool needs_follower = target.kind == Target::running || target.kind == Target::cgroup;
    const std::shared_ptr<const Cgroup> cgroup = needs_follower ? choose_cgroup() : nullptr;
    const bool is_per_cpu = target.kind == Target::system || cgroup;
    open_writers(output, is_per_cpu);
    cpus_.emplace(is_per_cpu);
    if (target.kind == Target::launched) {
      sets_->open({PerfScope::launched, target.pid()});
    } else if (target.kind == Target::system) {
      const std::optional<EventSetId> set = sets_->open({PerfScope::system});
      for (const uint32_t pid : list_processes()) read_running(pid);
      if (set) sets_->enable(*set);
    } else if (!channels_.empty()) {
      const Follower::Tools tools = {target_,
                                     *sets_,
                                     *processes_,
                                     output,
                                     [this] { write_until(kernel_clock_ns(), SIZE_MAX); },
                                     [this](uint32_t pid) { read_running(pid); }};
      follower_ = cgroup ? make_cgroup_follower(tools, cgroup) : make_thread_follower(tools);
      merge_->set_filter(follower_.get());
      follower_->attach();
    }
  }

  std::vector<int> wake_descriptors() const override {
    std::vector<int> descriptors = merge_->descriptors();
    if (follower_) descriptors.push_back(follower_->descriptor());
    return descriptors;
  }

  std::vector<uint32_t> followed_processes() const override {
    return follower_ ? follower_->processes() : std::vector<uint32_t>();
  }

  uint64_t drain() override {
    const bool is_done = write_until(kernel_clock_ns(), records_per_turn);
    if (follower_ && is_done) follower_->update();
    sets_->enable_for_new_children();
    const bool awaits_mapping = probes_ && !probes_->semaphores().update();
    return !is_done ? 0 : awaits_mapping ? mapping_period_ns : perf_idle_period_ns;
  }

  void set_paused(bool is_paused) override { sets_->set_paused(is_paused); }

  void write_side_files() override {
    if (printing_files_) printing_files_->write_symbols();
    log_->store_files();
  }

  void stop() override { sets_->set_paused(true); }

  void finish() override {
    write_until(UINT64_MAX, SIZE_MAX);
    for (const PerfChannel& channel : channels_) channel.flush_lost_records();
    write_until(UINT64_MAX, SIZE_MAX);
    for (SampleWriter& writer : writers_) writer.finish();
    // Even disabled, each event is copied to every new thread.
    sets_->close_all();
    cpus_->warn_of_missed(*output_);
    write_side_files();
  }

  std::string explain_silence() const override {
    if (channels_.empty()) return {};
    if (probes_) return "The program reached none of the probes.";
    bool has_events = false;
    bool has_filter = false;
    for (const PerfChannel& channel : channels_) {
      if (channel.plan().is_for_explain) continue;
      for (const Selection& selection : channel.plan().kernel_events) {
        has_events = true;
        has_filter = has_filter || !selection.filter.empty();
      }
    }
    if (!has_events) return "The program ran too briefly for a sample to catch it.";
    return fmt::format("The program caused none of the kernel events that -e picks{}.",
                       has_filter ? ", or none passed --filter" : "");
  }

 private:
  void add_probes(Output& output, const Target& target) {
    if (target.kind == Target::launched) probes_->search_program(program_);
    if (target.kind == Target::running || target.kind == Target::cgroup) probes_->search_target(target);
    for (PerfChannel& channel : channels_) {
      for (PerfEvent& event : probes_->create(channel.plan().probes, output)) {
        if (event.probes->is_silent) {
          channel.add(std::move(event), {});
        } else {
          channel.add(std::move(event));
        }
      }
    }
    if (target.kind == Target::launched) probes_->prepare_launch(target.pid());
    Semaphores& semaphores = probes_->semaphores();
    processes_->on_mapping = [&](uint32_t pid, const Mapping& mapping) {
      semaphores.see_mapping(pid, mapping, output);
    };
    processes_->on_fork = [&](uint32_t parent, uint32_t child) { semaphores.see_fork(parent, child); };
  }

  void open_writers(Output& output, bool is_per_cpu) {
    unwinder_.emplace(files_, log_.emplace(output, "perf"));
    if (tracefs_) printing_files_.emplace(*tracefs_, output.trace());
    merge_.emplace(*processes_, output);
    for (PerfChannel& channel : channels_) {
      const PerfPlan& plan = channel.plan();
      if (!plan.logged_command.empty()) processes_->commands.emplace(output, plan, plan.logged_command);
      // Before the first event, so that no buffer fills meanwhile.
      if (std::ranges::any_of(channel.kinds(), &PerfKind::kernel_depth)) kernel_stacks_->read_symbols();
      if (channel.misses_kernel_samples() && !plan.is_for_explain)
        output.warn("time in the kernel is not sampled; for that, run weft with sudo");
      const SampleTools tools = {
          output,    *processes_, *unwinder_, *kernel_stacks_, printing_files_ ? &*printing_files_ : nullptr,
          is_per_cpu};
      merge_->add(channel, writers_.emplace_back(channel, tools));
    }
    processes_->on_forget = [this](uint32_t tid) {
      for (SampleWriter& writer : writers_) writer.forget_thread(tid);
      if (probes_ && processes_->space_of(tid) == nullptr) probes_->semaphores().see_end(tid);
    };
  }

  /// Where descriptors are too few, --explain goes on without perf. Anything else fails.
  std::shared_ptr<const Cgroup> choose_cgroup() {
    try {
      return choose_perf_cgroup(target_, needs());
    } catch (const Error& error) {
      const auto is_for_explain = [](const PerfChannel& channel) { return channel.plan().is_for_explain; };
      if (error.code() != EMFILE || !std::ranges::all_of(channels_, is_for_explain)) throw;
      // perf has these switches only where tracefs gives no scheduler events.
      const char* const missing = channels_.front().plan().has_own_switches
                                      ? "everything but the spans themselves"
                                      : "where threads wait and which functions run";
      output_->warn(fmt::format("--explain is missing {}\n  cause: {}\n  next: {}", missing, error.cause(),
                                error.remedy()));
      channels_.clear();
      return nullptr;
    }
  }

  FollowerNeeds needs() {
    const bool has_counters =
        std::ranges::any_of(channels_, [](PerfChannel& channel) { return !channel.counters().empty(); });
    return {sets_->descriptors_per_set(), probes_.has_value(), has_counters};
  }

  void read_running(uint32_t pid) {
    processes_->read_running(pid);
    if (probes_) probes_->semaphores().see_running(pid);
  }

  bool write_until(uint64_t horizon_ns, size_t max_records) {
    const bool is_done = merge_->write_until(horizon_ns, max_records);
    kernel_stacks_->flush(*output_);
    return is_done;
  }

  std::string program_;
  std::shared_ptr<KernelStacks> kernel_stacks_;
  Output* output_ = nullptr;
  Target target_;
  std::optional<CpuWatch> cpus_;
  std::optional<Tracefs> tracefs_;
  std::optional<Probes> probes_;  ///< Declared first, as the channels' events must be closed before it is.
  CodeFiles files_;
  std::optional<Processes> processes_;
  std::deque<PerfChannel> channels_;
  std::optional<MappingLog> log_;
  std::optional<Unwinder> unwinder_;
  std::optional<PrintingFiles> printing_files_;
  std::deque<SampleWriter> writers_;
  std::optional<Merge> merge_;
  std::optional<EventSets> sets_;
  std::unique_ptr<Follower> follower_;  ///< Null for a launched command and the whole system.
};

}  // namespace

std::unique_ptr<Source> open_perf_source(const std::vector<PerfPlan>& channels, const std::string& program,
                                         std::shared_ptr<KernelStacks> kernel_stacks) {
  return std::make_unique<PerfSource>(channels, program, std::move(kernel_stacks));
}

}  // namespace weft::capture
