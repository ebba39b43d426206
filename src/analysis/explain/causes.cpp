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
Cause cause_of_futex(std::span<const Frame> frames) {
  const Frame* const own = own_frame(frames);
  for (const Frame& frame : frames) {
    if (mentions(frame, {"mutex_lock", "mutex_cond_lock", "mutex_timedlock", "mutex_clocklock", "rwlock",
                         "lll_lock", "RwLock", "lock_contended", "acquire_lock", "mutex::lock", "Mutex::lock",
                         "Mutex::Lock", "pthread_once"}))
      return Cause::lock;
    if (mentions(frame, {"cond_wait", "cond_timedwait", "cond_clockwait", "condition_variable", "Condvar"}))
      return Cause::condition;
    if (mentions(frame, {"pthread_join", "join_ex", "thread::join"})) return Cause::join;
    if (mentions(frame, {"future"})) return Cause::future;
    if (mentions(frame, {"pthread_barrier"})) return Cause::barrier;
    if (&frame == own && !is_of_runtime(frame)) break;
  }
  if (mentions(frames, {"sem_wait", "sem_timedwait", "sem_clockwait", "semaphore"})) return Cause::semaphore;
  return Cause::futex;
}

/// What the kernel was waiting for, by the innermost frame that says. Empty if none does.
std::optional<Cause> cause_in_kernel(std::span<const Frame> frames, bool is_uninterruptible) {
  if (mentions(frames, {"do_signal_stop", "ptrace_stop", "do_freezer_trap", "refrigerator"}))
    return Cause::stopped;
  const bool is_in_fault =
      mentions(frames, {"page_fault", "handle_mm_fault", "do_user_addr_fault", "handle_userfault"});
  for (size_t index = 0; index < frames.size(); ++index) {
    const Frame& frame = frames[index];
    if (mentions(frame, {"rwsem_", "mutex_lock", "rt_mutex_", "__lock_sock", "ldsem_down", "vma_start_",
                         "vma_enter_locked"}) ||
        frame.symbol.starts_with("__down"))
      return Cause::lock;
    if (is_in_fault) continue;
    if (mentions(frame, {"io_schedule", "jbd2_", "xlog_", "writeback"})) return Cause::disk;
    // vfork's wait for its child is the only completion that these wait for themselves.
    if (index != 0 && mentions(frame, {"kernel_clone", "_do_fork", "wait_for_vfork_done"}) &&
        mentions(frames[index - 1], {"wait_for_completion", "wait_for_common"}))
      return Cause::child;
    // A wait for a pipe or a socket can be interrupted, unlike one for memory or for RCU on their behalf.
    if (is_uninterruptible) continue;
    if (mentions(frame, {"pipe_", "fifo_open", "wait_for_partner"})) return Cause::pipe;
    if (mentions(frame, {"unix_", "sk_wait", "sk_stream", "sock_", "tcp_", "skb_"})) return Cause::socket;
  }
  return is_in_fault ? std::optional(Cause::fault) : std::nullopt;
}

/// 32-bit machines have second versions of some calls, for wider times and offsets.
std::string_view without_width(std::string_view call) {
  for (const std::string_view suffix : {"_time64", "64"}) {
    if (call.ends_with(suffix)) return call.substr(0, call.size() - suffix.size());
  }
  return call;
}

/// What a call is made in order to wait for; empty if nothing. All such waits can be interrupted but the
/// disk's, so one that cannot is for something else that the kernel needs on the way.
std::optional<Cause> cause_of_call(std::string_view call, bool is_uninterruptible) {
  if (is_uninterruptible)
    return is_among(call, {"fsync", "fdatasync", "sync", "syncfs", "msync", "sync_file_range"})
               ? std::optional(Cause::disk)
               : std::nullopt;
  if (call.starts_with("futex")) return Cause::futex;
  if (is_among(call, {"nanosleep", "clock_nanosleep"})) return Cause::sleep;
  if (is_among(call, {"epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "select", "_newselect",
                      "pselect6", "io_uring_enter"}))
    return Cause::poll;
  if (is_among(call, {"wait4", "waitid", "waitpid"})) return Cause::child;
  if (is_among(call, {"flock", "fcntl"})) return Cause::lock;
  if (is_among(call, {"semop", "semtimedop"})) return Cause::semaphore;
  if (is_among(call, {"pause", "sigsuspend", "rt_sigsuspend", "rt_sigtimedwait"})) return Cause::signal;
  if (is_among(call, {"recv", "recvfrom", "recvmsg", "recvmmsg", "send", "sendto", "sendmsg", "sendmmsg",
                      "accept", "accept4", "connect", "socketcall"}))
    return Cause::socket;
  return is_among(call, {"io_getevents", "io_pgetevents"}) ? std::optional(Cause::disk) : std::nullopt;
}

}  // namespace

Interrupt identify_interrupt(Wake& wake, StackTable& stacks) {
  if (wake.by != Wake::interrupt && wake.by != Wake::soft_interrupt) return Interrupt::none;
  if (wake.stack == nullptr) return Interrupt::other;
  const std::span<const Frame> frames = stacks.kernel_frames(*wake.stack);
  if (wake.by == Wake::soft_interrupt && is_run_by_sender(frames)) {
    wake.by = Wake::thread;
    return Interrupt::none;
  }
  // The outer frames are those of whatever was interrupted.
  for (const Frame& frame : frames) {
    if (mentions(frame, {"hrtimer", "run_timer", "call_timer_fn", "process_timeout"}))
      return Interrupt::timer;
    if (mentions(frame, {"net_rx_action", "sock_def_", "sk_stream_write_space"})) return Interrupt::network;
    if (mentions(frame, {"bio_endio", "blk_", "end_io", "end_writeback"})) return Interrupt::disk;
    if (mentions(frame, {"sysvec", "common_interrupt", "softirq"})) break;
  }
  return Interrupt::other;
}

int32_t syscall_of_wait(int32_t syscall, const NamedStack& stack) {
  return mentions(stack.kernel, {"int80", "INT80", "syscall_32", "ia32_sys_call"}) ? as_compat(syscall)
                                                                                   : syscall;
}

LockKind lock_kind_of_futex(std::span<const Frame> frames) {
  // The libraries' frames, up to the one that called them. A lock for readers may be made of simpler ones.
  const auto own = std::ranges::find_if_not(frames, is_of_runtime);
  const std::span<const Frame> inner(frames.begin(), own == frames.end() ? own : own + 1);
  if (mentions(inner, {"pthread_rwlock"})) {
    return mentions(inner, {"rdlock"})   ? LockKind::exclusive
           : mentions(inner, {"wrlock"}) ? LockKind::pthread_rwlock
                                         : LockKind::shared;
  }
  if (mentions(inner, {"shared_mutex", "shared_timed_mutex", "RwLock", "rwlock"})) return LockKind::shared;
  const Cause cause = cause_of_futex(frames);
  return cause == Cause::lock        ? LockKind::exclusive
         : cause == Cause::semaphore ? LockKind::semaphore
         : cause == Cause::futex     ? LockKind::unknown
                                     : LockKind::none;
}

Cause cause_of_blocking(const Part& part, bool is_uninterruptible, int32_t waker_syscall,
                        StackTable& stacks) {
  const NamedStack& stack = stacks.named(part.stack);
  std::optional<Cause> cause = cause_in_kernel(stack.kernel, is_uninterruptible);
  if (!cause) cause = cause_of_call(without_width(part.syscall), is_uninterruptible);
  if (cause == Cause::futex) cause = cause_of_futex(stack.user);
  if (cause == Cause::futex && syscall_name(waker_syscall) == "exit") return Cause::join;
  if (cause) return *cause;
  return part.interrupt == Interrupt::disk ? Cause::disk
         : is_uninterruptible              ? Cause::kernel
                                           : Cause::blocked;
}

}  // namespace weft::analysis
