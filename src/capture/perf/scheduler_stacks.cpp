#include "capture/perf/scheduler_stacks.hpp"

namespace weft::capture {
namespace {

constexpr uint32_t waiter_bytes = 16384, waker_bytes = 8192;
/// Enough to get from libc into the program's own code.
constexpr uint32_t busy_waiter_bytes = 2048, busy_waker_bytes = 512;
/// Enough to tell a pipe from a socket.
constexpr uint32_t waiter_kernel_depth = 16;

/// In stacks a second, of which a switch and its wake-up make two or three.
constexpr uint64_t busy_rate = 50'000, calm_rate = 20'000;
constexpr uint64_t busy_window_ns = 5'000'000, calm_window_ns = 100'000'000;

}  // namespace

SchedulerStacks::SchedulerStacks(PerfChannel& channel, const AvailableEvents& available) : channel_(channel) {
  const auto add = [&](const std::string& name, const char* filter, StackRequest stacks,
                       PerfKind::When when) {
    PerfEvent event = {.selected = select_events(available, {{"sched:sched_" + name, filter}}).at(0),
                       .has_message = false,
                       .is_told_twice = name == "waking"};
    event.selected.event.format.system = "stack";
    event.selected.event.format.name = name;
    channel.add(std::move(event), stacks);
    channel.kinds().back().when = when;
  };
  const Contexts& contexts = channel.plan().contexts;
  const bool is_size_given = contexts.stack_bytes != Contexts().stack_bytes;
  const auto size = [&](uint32_t bytes) { return is_size_given ? contexts.stack_bytes : bytes; };
  const PerfKind::When calm = is_size_given ? PerfKind::always : PerfKind::while_calm;

  // The state's second bit is that of an uninterruptible wait, and the flag is that of a hard interrupt.
  add("switch", "prev_state & 2", {contexts.stack_depth, size(waiter_bytes)}, PerfKind::always);
  add("switch", "!(prev_state & 2)", {waiter_kernel_depth, size(waiter_bytes)}, calm);
  add("waking", "!(common_flags & 8)", {0, size(waker_bytes)}, calm);
  if (is_size_given) return;
  add("switch", "!(prev_state & 2)", {0, busy_waiter_bytes, true}, PerfKind::while_busy);
  add("waking", "!(common_flags & 8)", {0, busy_waker_bytes, true}, PerfKind::while_busy);
}

void SchedulerStacks::follow_rate(uint64_t now_ns) {
  const uint64_t elapsed_ns = now_ns - counted_since_ns_;
  if (elapsed_ns < (is_busy_ ? calm_window_ns : busy_window_ns)) return;
  uint64_t count = 0;
  for (const PerfKind& kind : channel_.kinds()) count += kind.when != PerfKind::always ? kind.count : 0;
  const uint64_t rate = (count - std::exchange(earlier_count_, count)) * 1'000'000'000 / elapsed_ns;
  counted_since_ns_ = now_ns;
  const bool is_busy = rate > (is_busy_ ? calm_rate : busy_rate);
  if (std::exchange(is_busy_, is_busy) != is_busy) channel_.set_busy(is_busy);
}

}  // namespace weft::capture
