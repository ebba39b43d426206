#include "capture/ring/ring_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "capture/attach/attacher.hpp"
#include "capture/ring/own_filters.hpp"
#include "capture/ring/ring_drainer.hpp"
#include "capture/ring/traced_module.hpp"
#include "wire/clock.hpp"
#include "wire/definitions.hpp"

namespace weft::capture {
namespace {

/// This is address space. Memory is used only as far as the recorder falls behind.
constexpr uint64_t default_buffer_bytes = uint64_t{256} << 20;

// Programs make no system call to wake the recorder, so it polls: often while there are many events, and so
// that the fastest writer fills at most half of the buffer meanwhile.
constexpr uint64_t busy_period_ns = 1'000'000;
constexpr uint64_t ring_idle_period_ns = 25'000'000;
constexpr uint64_t shortest_period_ns = 50'000;
constexpr uint64_t stays_busy_ns = 100'000'000;
constexpr uint64_t busy_bytes = uint64_t{256} * 1024;
/// A writer takes a page fault for each page by which it gets further ahead. So the busy period shortens, as
/// far as this, while a round finds more than `round_bytes`.
constexpr uint64_t busiest_period_ns = 125'000;
constexpr uint64_t round_bytes = uint64_t{1} << 20;
constexpr uint64_t fastest_bytes_per_ns = 2;
/// A thread in an inner pid namespace must live until the recorder has looked up its id, so such rings are
/// polled often.
constexpr uint64_t tid_lookup_period_ns = 1'000'000;

constexpr size_t handshakes_per_round = 64;
constexpr size_t max_separate_losses = 8;

uint64_t buffer_bytes_of(const std::vector<TracepointPlan>& channels) {
  uint64_t size = 0;
  for (const TracepointPlan& channel : channels) {
    // A channel that overwrites keeps its buffer in the recorder, so its size does not apply to the ring.
    const bool is_chosen = channel.buffer_bytes != 0 && !channel.overwrite;
    size = std::max(size, is_chosen ? channel.buffer_bytes : default_buffer_bytes);
  }
  if (size > wire::max_buffer_bytes) {
    throw Error(EINVAL, fmt::format("a buffer of {} is too large for tracepoints", format_size(size)),
                "the limit is 2 GiB for each process", "give a smaller --buffer");
  }
  return size;
}

class RingSource final : public Source {
 public:
  RingSource(std::vector<TracepointPlan> channels, bool trusts_seccomp)
      : buffer_bytes_(buffer_bytes_of(channels)),
        router_(std::move(channels)),
        safe_filters_(trusts_seccomp ? wire::SafeFilters::all : test_own_filters()) {}

  std::vector<std::string> environment() const override {
    const char* const inherited = std::getenv(wire::recorder_variable);
    const std::string outer = inherited != nullptr && *inherited != '\0' ? std::string(inherited) + ";" : "";
    if (std::ranges::count(outer, ';') >= wire::max_recorders) {
      throw Error(EBUSY, "too many recordings are running inside each other",
                  "a program can have 5 recorders",
                  fmt::format("unset {} to leave the outer ones out", wire::recorder_variable));
    }
    return {fmt::format("{}={}{}", wire::recorder_variable, outer, as_text(config()))};
  }

  void start(Output& output, const Target& target) override {
    output_ = &output;
    router_.start(output);
    if (target.kind != Target::launched) attacher_.emplace(target, config(), listener_, output);
  }

  std::vector<int> wake_descriptors() const override {
    std::vector<int> descriptors = listener_.descriptors();
    if (attacher_) descriptors.push_back(attacher_->descriptor());
    return descriptors;
  }

  std::vector<uint32_t> followed_processes() const override {
    std::vector<uint32_t> pids;
    std::ranges::transform(modules_, std::back_inserter(pids),
                           [](const auto& module) { return module->pid(); });
    return pids;
  }

  uint64_t drain() override {
    const uint64_t now_ns = monotonic_ns();
    const uint64_t attacher_period_ns = attacher_ ? attacher_->poll(now_ns) : UINT64_MAX;
    for (const auto& module : modules_) module->check_unmapped(now_ns);
    window_.advance();
    // This comes second, so that a spill file is read in the same round as its threads' later events.
    accept_programs();
    if (!run_round()) return 0;

    const bool is_busy = window_.end_ns - busy_ns_ < stays_busy_ns;
    uint64_t period_ns = is_busy ? paced_period_ns_ : ring_idle_period_ns;
    uint64_t smallest_bytes = buffer_bytes_;
    for (const auto& module : modules_) {
      if (const uint64_t size = module->limited_bytes()) smallest_bytes = std::min(smallest_bytes, size);
    }
    const uint64_t fill_ns = smallest_bytes / fastest_bytes_per_ns / 2;
    period_ns = std::min(period_ns, std::max(fill_ns, is_busy ? shortest_period_ns : busy_period_ns));
    for (const auto& module : modules_) {
      if (module->is_in_other_pid_namespace()) period_ns = std::min(period_ns, tid_lookup_period_ns);
      // A period of 0 would tell the caller that this source is behind.
      if (module->take_writer_is_waiting()) period_ns = 1;
    }
    return std::min(modules_.empty() ? UINT64_MAX : period_ns, attacher_period_ns);
  }

  void write_side_files() override { router_.stacks().write_side_files(); }

  void stop() override {
    if (attacher_) attacher_->detach();
    window_.advance();
  }

  void finish() override {
    // The loop is bounded, since programs that outlive the recording may go on connecting.
    for (int round = 0; round < 1024; ++round) {
      const bool has_accepted = accept_programs();
      for (const auto& module : modules_) module->check_unmapped(UINT64_MAX / 2);
      while (!run_round()) {
      }
      if (!has_accepted) break;
    }
    for (const auto& module : modules_) check_was_mapped(*module);
    modules_.clear();
    write_side_files();
    // An attached program shows its tracepoints only with its first event.
    if (!attacher_ || !router_.known_names().empty()) router_.finish();
  }

  std::string explain_silence() const override {
    const size_t count = router_.known_names().size();
    if (has_refused_ || (attacher_ && attacher_->has_warned())) return "The warnings above say why.";
    if (count == 0 && attacher_) {
      return attacher_->has_found_tracepoints()
                 ? "No tracepoint that is on was reached during the recording."
                 : "No tracepoints were found: they come from <weft/trace.h>. For kernel events, add -e.";
    }
    if (count == 0 && has_rings_) return "The program reached no tracepoint.";
    if (count == 0) {
      return fmt::format(
          "No program showed any tracepoints: they come from <weft/trace.h>, and are off in a "
          "setuid program or one started without {} in its environment. For kernel events, add -e.",
          wire::recorder_variable);
    }
    return fmt::format("The program has {}, but reached none that {}.", format_count_of(count, "tracepoint"),
                       router_.has_filters() ? "-u picks and --filter passes" : "was on");
  }

 private:
  wire::RecorderConfig config() const {
    wire::RecorderConfig config = listener_.config();
    config.buffer_bytes = buffer_bytes_;
    config.may_use_counter = counter_is_usable() ? wire::counter_kind : 0;
    config.safe_filters = safe_filters_;
    config.stack_depth = router_.stack_depth();
    router_.rules().copy(config.rules, sizeof config.rules - 1);
    return config;
  }

  bool accept_programs() {
    std::vector<Handshake> handshakes = listener_.accept_handshakes(handshakes_per_round);
    for (Handshake& handshake : handshakes) {
      if (const std::string objection = add_module(handshake); !objection.empty()) {
        has_refused_ = true;
        output_->warn(
            fmt::format("the tracepoints of process {} are not recorded: {}", handshake.pid, objection));
      }
      busy_ns_ = window_.end_ns;
      paced_period_ns_ = busiest_period_ns;
    }
    return !handshakes.empty();
  }

  /// Starts to read a program's ring. Returns the reason if it cannot, or else an empty string.
  std::string add_module(Handshake& handshake) {
    const bool has_definitions = handshake.hello.version == wire::layout_version_with_definitions;
    const bool is_spill = handshake.hello.version == wire::spill_version;
    if (handshake.hello.version != wire::layout_version && !has_definitions && !is_spill) {
      return fmt::format(
          "it was built with a weft whose layout has version {}, and this one's has {}; record it "
          "with that weft, or build it again",
          handshake.hello.version, wire::layout_version);
    }
    if (handshake.hello.failure != 0) return explain_ring_failure(handshake.hello.failure);
    if (!handshake.ring) return "weft has run out of descriptors; raise 'ulimit -Hn'";
    std::unique_ptr<SharedRing> ring;
    std::optional<SpillReader> spill;
    try {
      if (is_spill) spill.emplace(std::move(handshake.ring));
      ring = is_spill ? SpillReader::make_ring()
                      : std::make_unique<SharedRing>(std::move(handshake.ring), handshake.hello.geometry,
                                                     has_definitions);
    } catch (const Error& error) {
      return error.what();
    }
    // Dropping the ring tells the process that this recorder has left.
    if (attacher_ && !attacher_->admit(handshake.pid)) return {};
    const Router::Table* const table = router_.table_for(ring->copy_descriptions());
    if (table == nullptr) return "it has overwritten the memory that it shares with weft";
    modules_.push_back(std::make_unique<TracedModule>(std::move(ring), std::move(spill), handshake, *table,
                                                      window_, *output_));
    if (is_spill) spilling_pids_.insert(handshake.pid);
    has_rings_ = true;
    return {};
  }

  /// False if it ran out of time before the end of the drain window.
  bool run_round() {
    ready_.clear();
    for (const auto& module : modules_) module->begin_round(router_, ready_);
    uint64_t waiting_bytes = 0;
    for (const SlotReader* reader : ready_) waiting_bytes += reader->waiting_bytes();
    if (waiting_bytes >= std::min(busy_bytes, buffer_bytes_ / 64)) busy_ns_ = window_.end_ns;
    if (waiting_bytes > round_bytes) paced_period_ns_ = std::max(paced_period_ns_ / 2, busiest_period_ns);
    if (waiting_bytes < round_bytes / 4)
      paced_period_ns_ = std::min(paced_period_ns_ * 5 / 4, busy_period_ns);
    drainer_.drain(ready_);
    losses_.clear();
    for (const auto& module : modules_) {
      module->end_round(losses_);
      if (module->has_spill_overflowed()) spilling_pids_.erase(module->pid());
    }
    write_losses();
    remove_finished();
    return ready_.empty();
  }

  void remove_finished() {
    for (auto module = modules_.begin(); module != modules_.end();) {
      if (!(*module)->is_finished()) {
        ++module;
        continue;
      }
      const uint32_t pid = (*module)->pid();
      check_was_mapped(**module);
      module = modules_.erase(module);
      if (std::ranges::none_of(modules_, [pid](const auto& other) { return other->pid() == pid; })) {
        router_.stacks().forget(pid);
        spilling_pids_.erase(pid);
      }
    }
  }

  void check_was_mapped(const TracedModule& module) {
    if (!module.was_never_mapped() || spilling_pids_.contains(module.pid())) return;
    output_->warn(fmt::format(
        "process {} never got to map its ring, so events of it are missing and not counted", module.pid()));
  }

  /// Losses that overlap in time each need a stream, so many of them are merged into one that names no
  /// thread.
  void write_losses() {
    if (losses_.size() > max_separate_losses) {
      ctf_writer::Loss all = {.begin_ns = UINT64_MAX};
      for (const ctf_writer::Loss& loss : losses_) {
        all = {{},
               std::min(all.begin_ns, loss.begin_ns),
               std::max(all.end_ns, loss.end_ns),
               all.count + loss.count};
      }
      losses_ = {all};
    }
    for (const ctf_writer::Loss& loss : losses_) router_.add_loss(loss);
  }

  uint64_t buffer_bytes_;
  Router router_;
  DrainWindow window_;
  Listener listener_;
  std::optional<Attacher> attacher_;
  RingDrainer drainer_{router_};
  Output* output_ = nullptr;
  std::vector<std::unique_ptr<TracedModule>> modules_;
  std::set<uint32_t> spilling_pids_;  ///< Whose spill files have taken all that they were given.
  std::vector<SlotReader*> ready_;
  std::vector<ctf_writer::Loss> losses_;
  uint64_t busy_ns_ = 0;
  uint64_t paced_period_ns_ = busy_period_ns;
  bool has_rings_ = false;
  bool has_refused_ = false;
  wire::SafeFilters safe_filters_;
};

}  // namespace

std::unique_ptr<Source> open_ring_source(std::vector<TracepointPlan> channels, bool trusts_seccomp) {
  return std::make_unique<RingSource>(std::move(channels), trusts_seccomp);
}

}  // namespace weft::capture
