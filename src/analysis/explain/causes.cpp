#include "analysis/explain/causes.hpp"

#include <algorithm>

#include "analysis/kernel_work.hpp"
#include "analysis/python_frames.hpp"
#include "analysis/runtime_work.hpp"
#include "analysis/rust_frames.hpp"

namespace weft::analysis {
namespace {

using Substrings = std::initializer_list<std::string_view>;

bool symbol_contains(const Frame& frame, Substrings parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return frame.symbol.find(part) != std::string_view::npos; });
}

bool symbol_contains(std::span<const Frame> frames, Substrings parts) {
  return std::ranges::any_of(frames, [&](const Frame& frame) { return symbol_contains(frame, parts); });
}

bool is_among(std::string_view name, Substrings names) {
  return std::ranges::find(names, name) != names.end();
}

/// Whether a soft interrupt is one that a thread runs at once to deliver its own loopback packet.
bool is_run_by_sender(std::span<const Frame> frames) {
  const auto outer = std::ranges::find_if(frames, [](const Frame& frame) {
    return symbol_contains(frame, {"local_bh_enable", "irq_exit", "sysvec", "common_interrupt", "ksoftirqd"});
  });
  return outer != frames.end() && symbol_contains(*outer, {"local_bh_enable"}) &&
         symbol_contains({frames.begin(), outer}, {"process_backlog"}) &&
         symbol_contains({outer, frames.end()},
                         {"dev_queue_xmit", "ip_finish_output", "ip6_finish_output", "netif_rx"});
}

/// Whether one of the C++ or Rust library's frames is of a class with one of these names, or in one of these
/// headers. With little debugging information, an inlined function's name is only "wait". With none, the
/// class may show only in the template arguments of the function that waits on its behalf.
bool is_in_library_class(std::span<const Frame> frames, Substrings classes, Substrings headers) {
  return std::ranges::any_of(frames, [&](const Frame& frame) {
    if (!is_of_runtime(frame)) return false;
    const std::string name = short_name(frame);
    const bool is_atomic_wait = name.find("atomic_wait") != std::string::npos || name.ends_with("_M_do_wait");
    return symbol_contains(is_atomic_wait ? frame : Frame{.symbol = name}, classes) ||
           is_among(frame.file.substr(frame.file.rfind('/') + 1), headers);
  });
}

/// The innermost frame with a known name decides, since a condition's wait ends by taking a lock.
Cause cause_of_futex(std::span<const Frame> frames) {
  if (const std::optional<Cause> cause = cause_of_python_futex(frames)) return *cause;
  // What a Python function is called says nothing of the native code below it.
  frames = {frames.begin(), std::ranges::find_if(frames, is_python)};
  const Frame* const own = own_frame(frames);
  // These are made of condition variables or of atomic waits, so it is the outer frames that tell.
  const std::span<const Frame> called(frames.begin(), std::ranges::find_if(frames, [&](const Frame& frame) {
                                        return &frame == own && !is_of_runtime(frame);
                                      }));
  if (is_in_library_class(called, {"::barrier", "::latch", "::__tree_barrier", "::__barrier_base"},
                          {"barrier", "latch", "barrier.rs"}))
    return Cause::barrier;
  if (is_in_library_class(called, {"_semaphore"}, {"semaphore", "semaphore_base.h"})) return Cause::semaphore;
  for (const Frame& frame : frames) {
    if (symbol_contains(frame, {"mutex_lock", "mutex_cond_lock", "mutex_timedlock", "mutex_clocklock",
                                "rwlock", "lll_lock", "RwLock", "lock_contended", "acquire_lock",
                                "mutex::lock", "Mutex::lock", "Mutex::Lock", "pthread_once"}))
      return Cause::lock;
    if (symbol_contains(frame,
                        {"cond_wait", "cond_timedwait", "cond_clockwait", "condition_variable", "Condvar"}))
      return Cause::condition;
    if (symbol_contains(frame, {"pthread_join", "join_ex", "thread::join"})) return Cause::join;
    if (symbol_contains(frame, {"future"})) return Cause::future;
    if (symbol_contains(frame, {"pthread_barrier"})) return Cause::barrier;
    if (&frame == own && !is_of_runtime(frame)) break;
  }
  // A function further out that has such a word in its name says nothing of this wait.
  const std::span<const Frame> inner = frames.first(std::min(called.size() + 1, frames.size()));
  if (symbol_contains(inner, {"sem_wait", "sem_timedwait", "sem_clockwait", "semaphore"}))
    return Cause::semaphore;
  return cause_of_rust_futex(called).value_or(Cause::futex);
}

/// What the kernel was waiting for, by the innermost frame that says. Empty if none does.
std::optional<Cause> cause_in_kernel(std::span<const Frame> frames, bool is_uninterruptible) {
  if (symbol_contains(frames, {"do_signal_stop", "ptrace_stop", "do_freezer_trap", "refrigerator"}))
    return Cause::stopped;
  // Whatever the kernel then waits for, a lock or the disk, it does so for want of memory.
  if (is_in_reclaim(frames)) return Cause::reclaim;
  const bool is_in_fault = is_in_page_fault(frames);
  for (size_t index = 0; index < frames.size(); ++index) {
    const Frame& frame = frames[index];
    if (symbol_contains(frame, {"rwsem_", "mutex_lock", "rt_mutex_", "__lock_sock", "ldsem_down",
                                "vma_start_", "vma_enter_locked"}) ||
        frame.symbol.starts_with("__down"))
      return Cause::lock;
    if (is_in_fault) continue;
    if (symbol_contains(frame, {"io_schedule", "jbd2_", "xlog_", "writeback"})) return Cause::disk;
    // The only completion that these functions wait for directly is vfork's, which is a wait for the child.
    if (index != 0 && symbol_contains(frame, {"kernel_clone", "_do_fork", "wait_for_vfork_done"}) &&
        symbol_contains(frames[index - 1], {"wait_for_completion", "wait_for_common"}))
      return Cause::child;
    // A wait for a pipe or a socket is interruptible. An uninterruptible wait inside their code is for memory
    // or RCU.
    if (is_uninterruptible) continue;
    if (symbol_contains(frame, {"pipe_", "fifo_open", "wait_for_partner"})) return Cause::pipe;
    if (symbol_contains(frame, {"unix_", "sk_wait", "sk_stream", "sock_", "tcp_", "skb_"}))
      return Cause::socket;
  }
  return is_in_fault ? std::optional(Cause::fault) : std::nullopt;
}

/// A runtime stops its threads for other work too, so it is the thread that resumes them that tells.
bool waits_for_collector(const Part& part, StackTable& stacks) {
  if (is_in_collector(stacks.named(part.stack).user)) return true;
  if (!is_paused_by_runtime(stacks.named(part.stack).user)) return false;
  return is_in_collector(stacks.named(part.other_stack).user) ||
         std::ranges::find(part.meanwhile, Cause::gc, &Part::cause) != part.meanwhile.end();
}

/// 32-bit machines have second versions of some calls, for wider times and offsets.
std::string_view without_width(std::string_view call) {
  for (const std::string_view suffix : {"_time64", "64"}) {
    if (call.ends_with(suffix)) return call.substr(0, call.size() - suffix.size());
  }
  return call;
}

/// What a system call exists to wait for, if anything. Only waits for the disk are uninterruptible, so an
/// uninterruptible wait in any other call is for something else, such as memory.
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

bool is_in_page_fault(std::span<const Frame> kernel_frames) {
  return symbol_contains(kernel_frames,
                         {"page_fault", "handle_mm_fault", "do_user_addr_fault", "handle_userfault"});
}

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
    if (symbol_contains(frame, {"hrtimer", "run_timer", "call_timer_fn", "process_timeout"}))
      return Interrupt::timer;
    if (symbol_contains(frame, {"net_rx_action", "sock_def_", "sk_stream_write_space"}))
      return Interrupt::network;
    if (symbol_contains(frame, {"bio_endio", "blk_", "end_io", "end_writeback"})) return Interrupt::disk;
    if (symbol_contains(frame, {"sysvec", "common_interrupt", "softirq"})) break;
  }
  return Interrupt::other;
}

int32_t syscall_of_wait(int32_t syscall, const NamedStack& stack) {
  return symbol_contains(stack.kernel, {"int80", "INT80", "syscall_32", "ia32_sys_call"}) ? as_compat(syscall)
                                                                                          : syscall;
}

LockKind lock_kind_of_futex(std::span<const Frame> frames) {
  // The libraries' frames, up to the one that called them. A lock for readers may be made of simpler ones.
  const auto own = std::ranges::find_if_not(frames, is_of_runtime);
  const std::span<const Frame> inner(frames.begin(), own == frames.end() || is_python(*own) ? own : own + 1);
  if (symbol_contains(inner, {"pthread_rwlock"})) {
    return symbol_contains(inner, {"rdlock"})   ? LockKind::exclusive
           : symbol_contains(inner, {"wrlock"}) ? LockKind::pthread_rwlock
                                                : LockKind::shared;
  }
  if (symbol_contains(inner, {"shared_mutex", "shared_timed_mutex", "RwLock", "rwlock"}))
    return LockKind::shared;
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
  if ((cause == Cause::futex || cause == Cause::sleep) && waits_for_collector(part, stacks)) return Cause::gc;
  if ((cause == Cause::poll || cause == Cause::pipe || cause == Cause::sleep) &&
      (is_python_wait_for_child(stack.user) ||
       symbol_contains(stack.user, {"node::SyncProcessRunner::", "std::process::Command::output",
                                    "<std::process::Command>::output", "Child::wait_with_output",
                                    "Child>::wait_with_output"})))
    return Cause::child;
  if (cause == Cause::futex) cause = cause_of_runtime_wait(stack.user).value_or(Cause::futex);
  if (cause == Cause::futex) cause = cause_of_futex(stack.user);
  if (cause == Cause::futex && syscall_name(waker_syscall) == "exit") return Cause::join;
  // PostgreSQL's sessions wait for a lock on a latch, or on a semaphore.
  if (!is_uninterruptible && symbol_contains(stack.user, {"LockAcquire"})) return Cause::lock;
  if (cause) return *cause;
  return part.interrupt == Interrupt::disk ? Cause::disk
         : is_uninterruptible              ? Cause::kernel
                                           : Cause::blocked;
}

bool is_for_its_file(const Part& part, StackTable& stacks) {
  if (!part.syscall.empty()) return part.cause != Cause::fault;
  return part.cause == Cause::fault && !symbol_contains(stacks.named(part.stack).kernel, {"swap"});
}

}  // namespace weft::analysis
