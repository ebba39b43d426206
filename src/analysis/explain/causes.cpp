#include "analysis/explain/causes.hpp"

#include <algorithm>

namespace weft::analysis {
namespace {

using Words = std::initializer_list<std::string_view>;

bool mentions(const Frame& frame, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return frame.symbol.find(word) != std::string_view::npos; });
}

bool mentions(std::span<const Frame> frames, Words words) {
  return std::ranges::any_of(frames, [&](const Frame& frame) { return mentions(frame, words); });
}

bool is_among(std::string_view name, Words names) { return std::ranges::find(names, name) != names.end(); }

bool is_run_by_sender(std::span<const Frame> frames) {
  const auto outer = std::ranges::find_if(frames, [](const Frame& frame) {
    return mentions(frame, {"local_bh_enable", "irq_exit", "sysvec", "common_interrupt", "ksoftirqd"});
  });
  return outer != frames.end() && mentions(*outer, {"local_bh_enable"}) &&
         mentions({frames.begin(), outer}, {"process_backlog"}) &&
         mentions({outer, frames.end()},
                  {"dev_queue_xmit", "ip_finish_output", "ip6_finish_output", "netif_rx"});
}

/// The innermost frame that says anything decides, since a condition's wait ends by taking a lock.
std::string_view cause_of_futex(std::span<const Frame> frames, int32_t waker_syscall) {
  const Frame* const own = own_frame(frames);
  for (const Frame& frame : frames) {
    if (mentions(frame,
                 {"mutex_lock", "mutex_cond_lock", "mutex_timedlock", "mutex_clocklock", "rwlock", "lll_lock",
                  "acquire_lock", "mutex::lock", "Mutex::lock", "Mutex::Lock", "pthread_once"}))
      return "lock";
    if (mentions(frame, {"cond_wait", "cond_timedwait", "cond_clockwait", "condition_variable", "Condvar"}))
      return "condition";
    if (mentions(frame, {"pthread_join", "join_ex", "thread::join"})) return "join";
    if (mentions(frame, {"future"})) return "future";
    if (mentions(frame, {"pthread_barrier"})) return "barrier";
    if (&frame == own && !is_of_runtime(frame)) break;
  }
  if (mentions(frames, {"sem_wait", "sem_timedwait", "sem_clockwait", "semaphore"})) return "semaphore";
  return syscall_name(waker_syscall) == "exit" ? "join" : "futex";
}

}  // namespace

std::string_view identify_interrupt(Wake& wake, StackTable& stacks) {
  if (wake.by != Wake::interrupt && wake.by != Wake::soft_interrupt) return {};
  if (wake.stack == nullptr) return "interrupt";
  const std::span<const Frame> frames = stacks.kernel_frames(*wake.stack);
  if (wake.by == Wake::soft_interrupt && is_run_by_sender(frames)) {
    wake.by = Wake::thread;
    return {};
  }
  // The outer frames are those of whatever was interrupted.
  for (const Frame& frame : frames) {
    if (mentions(frame, {"hrtimer", "run_timer", "call_timer_fn", "process_timeout"})) return "timer";
    if (mentions(frame, {"net_rx_action", "sock_def_", "sk_stream_write_space"})) return "network";
    if (mentions(frame, {"bio_endio", "blk_", "end_io", "end_writeback"})) return "disk";
    if (mentions(frame, {"sysvec", "common_interrupt", "softirq"})) break;
  }
  return "interrupt";
}

std::string_view cause_of_blocking(const Part& part, bool is_uninterruptible, int32_t waker_syscall,
                                   StackTable& stacks) {
  const NamedStack& stack = stacks.named(part.stack);
  const std::string_view call = part.syscall;
  if (mentions(stack.kernel, {"do_signal_stop", "ptrace_stop"})) return "stopped";
  if (call.empty() &&
      mentions(stack.kernel, {"page_fault", "handle_mm_fault", "do_user_addr_fault", "handle_userfault"}))
    return "fault";
  if (call.starts_with("futex")) return cause_of_futex(stack.user, waker_syscall);
  if (is_among(call, {"nanosleep", "clock_nanosleep"})) return "sleep";
  if (call.starts_with("epoll_") || is_among(call, {"poll", "ppoll", "select", "pselect6", "io_uring_enter"}))
    return "poll";
  if (is_among(call, {"wait4", "waitid"}) || mentions(stack.kernel, {"kernel_clone"})) return "child";
  if (is_among(call, {"flock", "fcntl"})) return "lock";
  if (is_among(call, {"semop", "semtimedop"})) return "semaphore";
  if (is_among(call, {"pause", "rt_sigsuspend", "rt_sigtimedwait"})) return "signal";
  if (mentions(stack.kernel, {"pipe_", "fifo_open", "wait_for_partner"})) return "pipe";
  if (call.starts_with("recv") || call.starts_with("send") || call.starts_with("accept") ||
      call == "connect" || mentions(stack.kernel, {"unix_", "sk_wait", "sk_stream", "sock_", "tcp_", "skb_"}))
    return "socket";
  if (part.interrupt == "disk" || mentions(stack.kernel, {"io_schedule", "jbd2_", "xlog_", "writeback"}) ||
      is_among(call, {"fsync", "fdatasync", "sync", "syncfs", "msync", "sync_file_range", "io_getevents"}))
    return "disk";
  if (mentions(stack.kernel, {"rwsem_", "mutex_lock"})) return "lock";
  return is_uninterruptible ? "kernel" : "blocked";
}

}  // namespace weft::analysis
