// Attaching to threads, waiting for their stops, and detaching. tracer_stops.cpp handles each stop.

#include "itrace/tracer.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "itrace/attach_error.hpp"

namespace weft::itrace {
namespace {

/// drain() returns after this long, so that the recording's other sources are drained too.
constexpr uint64_t time_slice_ns = 1'000'000;
/// drain() spins for the next stop or request, since most come sooner than an idle CPU could be woken. It
/// does so for twice as long as the latest took, within these bounds.
constexpr uint64_t shortest_spin_ns = 150'000, longest_spin_ns = 1'000'000;
/// How long requests for translations are polled between two looks for a stop.
constexpr uint64_t request_poll_ns = 2'000;
constexpr uint64_t flush_period_ns = 200'000'000;
/// How often sleeping threads are polled, and the time limit of each round.
constexpr uint64_t poll_period_ns = 4'000'000;
constexpr uint64_t poll_budget_ns = 200'000;
constexpr uint64_t detach_warning_ns = 10'000'000'000;

void await_child(uint64_t longest_ns) {
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  const timespec timeout = {0, static_cast<long>(longest_ns)};
  ::sigtimedwait(&child, nullptr, &timeout);
}

}  // namespace

Tracer::Tracer(const Options& options)
    : context_{
          .options = options,
          .function = options.follows_threads() ? std::nullopt : std::optional(Location(options.function)),
          .until = options.until.empty() ? std::nullopt : std::optional(Location(options.until)),
          // A write error is stored and not thrown, since a thread may be half way out of translated
          // code.
          .log = replay::LogWriter([this](std::string_view frame) {
            try {
              if (!failure_) output_->trace().append(file_, frame);
            } catch (const Error& error) {
              fail(error);
            }
          }),
          .warn = [this](const std::string& text) { output_->warn(text); }} {}

void Tracer::check_program(const std::string& path) {
  const std::unique_ptr<symbols::Binary> binary = symbols::Binary::open(path);
  if (!binary) return;
  const Module module = {binary.get(), path};
  for (const std::string& text : {context_.options.function, context_.options.until}) {
    if (!text.empty()) Location(text).find({&module, 1}, nullptr);
  }
}

void Tracer::start(capture::Output& output, const capture::Target& target) {
  output_ = &output;
  target_ = target;
  file_ = output.trace().create_file(replay::log_name);
  events_.emplace(output);
}

void Tracer::run_attached(const std::function<void()>& work) {
  pid_t tracer_tid = 0;
  std::future<void> result = std::async(std::launch::async, [&] {
    tracer_tid = ::gettid();
    try {
      attach(target_.pid());
      work();
    } catch (...) {
      detach_all();
      throw;
    }
    detach_all();
  });
  result.wait();
  // The kernel detaches the tracees slightly after the thread can be joined, so wait until it is gone.
  while (::syscall(SYS_tgkill, ::getpid(), tracer_tid, 0) == 0) ::sched_yield();
  result.get();
}

void Tracer::detach_all() {
  stop();
  finish();
  for (;;) {
    if (handle_next()) continue;
    if (is_done()) break;
    await_child(std::min(poll_sleeps(), time_slice_ns));
  }
  tracees_.clear();
}

void Tracer::attach(pid_t pid) {
  if (target_.kind != capture::Target::running) {
    if (!Thread::seize(pid)) throw explain_attach_error(pid, errno);
    tracees_.try_emplace(pid, pid);
    return;
  }
  // Repeat until no thread is new, since one that is not attached yet can create others.
  for (bool has_added = true; std::exchange(has_added, false);) {
    for (const uint32_t id : list_threads(pid)) {
      const auto tid = static_cast<pid_t>(id);
      if (tracees_.contains(tid)) continue;
      if (Thread::seize(tid)) {
        Tracee& tracee = find_or_add(tid);
        tracee.restart.sleeps().poll_at_attach(tracee.thread);
        has_added = true;
        continue;
      }
      const int code = errno;
      const TaskStatus status(tid);
      const bool has_ended = !status.exists() || status.text("State").find_first_of("ZX") == 0;
      if (!has_ended && status.tracer().tid() != static_cast<uint32_t>(::gettid()))
        throw explain_attach_error(tid, code);
    }
  }
  if (tracees_.empty()) throw explain_attach_error(pid, ESRCH);
  Tracee& first = tracees_.begin()->second;
  try_to([&] { first.process->locate_at_attach(); });
  first.process->take_breakpoint_change();
  has_searched_ = first.process->has_located();
  if (!has_searched_) first.thread.interrupt();
  for (auto& [tid, tracee] : tracees_) protect_sigcont(tracee);
  for (auto& [tid, tracee] : tracees_) update_breakpoints(tracee);
}

/// Gives a thread, which may be running, its process's present breakpoints. Interrupts it if that takes a
/// stop.
void Tracer::update_breakpoints(Tracee& tracee) {
  if (is_stopping_ || tracee.call) return;
  if (wants_thread(tracee) || !tracee.thread.set_perf_breakpoints(tracee.process->breakpoints(wants_calls())))
    tracee.thread.interrupt();
}

/// If the stop of `changer` has changed the breakpoints, updates the process's other threads. That must
/// happen before `changer` resumes and can give them work.
void Tracer::update_siblings(Tracee& changer) {
  if (!changer.process || !changer.process->take_breakpoint_change()) return;
  for (auto& [tid, other] : tracees_) {
    if (other.process == changer.process && &other != &changer) update_breakpoints(other);
  }
}

/// A perf breakpoint sends SIGSTOP, which makes the kernel discard every pending SIGCONT of the process. So a
/// process gets ptrace's breakpoints instead if it could notice that: if it has a handler for SIGCONT, or
/// keeps one pending by blocking it. Checking at each PTRACE_EVENT_STOP is enough, as a SIGCONT causes one in
/// every thread.
void Tracer::protect_sigcont(Tracee& tracee) {
  if (!tracee.thread.allows_perf_breakpoints()) return;
  const TaskStatus status(tracee.thread.tid());
  const SignalSet pending = status.number("SigPnd", 16) | status.number("ShdPnd", 16);
  const SignalSet at_risk = status.number("SigCgt", 16) | (pending & status.number("SigBlk", 16));
  if ((at_risk & signal_bit(SIGCONT)) == 0) return;
  for (auto& [tid, sibling] : tracees_) {
    if (sibling.process != tracee.process) continue;
    sibling.thread.avoid_perf_breakpoints();
    if (&sibling != &tracee) update_breakpoints(sibling);
  }
}

Tracer::Tracee& Tracer::find_or_add(pid_t tid) {
  const auto [place, is_new] = tracees_.try_emplace(tid, tid);
  Tracee& tracee = place->second;
  if (!is_new) return tracee;
  const auto pid = static_cast<pid_t>(TaskStatus(tid).pid());
  const auto sibling = std::ranges::find_if(tracees_, [&](const auto& entry) {
    return entry.second.process && entry.second.process->pid() == pid;
  });
  if (sibling == tracees_.end()) {
    tracee.process = std::make_shared<Process>(context_, pid, tid, false);
  } else {
    tracee.process = sibling->second.process;
    if (!sibling->second.thread.allows_perf_breakpoints()) tracee.thread.avoid_perf_breakpoints();
  }
  return tracee;
}

bool Tracer::handle_next(pid_t wanted) {
  int status = 0;
  const pid_t tid = ::waitpid(wanted, &status, WNOHANG | __WALL);
  if (tid < 0 && errno == ECHILD && wanted == any_thread) {
    while (!tracees_.empty()) remove(tracees_.begin()->first, TracedCall::End::exited);
  }
  if (tid <= 0) return false;
  if (tid == target_.pid() && !WIFSTOPPED(status))
    exit_status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  try {
    WIFSTOPPED(status) ? handle_stop(find_or_add(tid), status) : remove(tid, TracedCall::End::exited);
  } catch (const ThreadGone&) {  // NOLINT(bugprone-empty-catch): the next wait reports its end.
  }
  stopped_ = nullptr;
  return true;
}

/// The kernel reports threads in a fixed order, so one that keeps the tracer busy would starve those behind
/// it.
void Tracer::handle_each_thread() {
  if (tracees_.size() == 1) return;
  pid_t tid = 0;
  for (auto next = tracees_.begin(); next != tracees_.end(); next = tracees_.upper_bound(tid)) {
    tid = next->first;
    handle_next(tid);
  }
}

/// Polls for a few microseconds, or for as long as running threads keep asking for translations. Returns
/// whether any did.
bool Tracer::answer_requests() {
  const uint64_t begin_ns = monotonic_ns();
  uint64_t answered_ns = 0;
  for (uint64_t now_ns = begin_ns;
       now_ns - std::max(begin_ns, answered_ns) < request_poll_ns && now_ns - begin_ns < shortest_spin_ns;) {
    bool has_answered = false;
    try_to([&] {
      for (const auto& [tid, tracee] : tracees_) has_answered |= tracee.call && tracee.call->answer_request();
    });
    __builtin_ia32_pause();
    now_ns = monotonic_ns();
    if (has_answered) answered_ns = now_ns;
  }
  return answered_ns != 0;
}

uint64_t Tracer::drain() {
  const uint64_t begin_ns = monotonic_ns();
  if (begin_ns >= next_flush_ns_) {
    next_flush_ns_ = begin_ns + flush_period_ns;
    for (const auto& [tid, tracee] : tracees_) {
      if (tracee.call) tracee.call->flush();
    }
    if (active_calls_ != 0) context_.log.frames().finish_writing();
  }
  poll_sleeps();
  bool has_handled_any = false;
  for (uint64_t now_ns = monotonic_ns();;) {
    const bool has_handled = handle_next() || answer_requests();
    const uint64_t earlier_ns = std::exchange(now_ns, monotonic_ns());
    if (has_handled) {
      has_handled_any = true;
      spin_until_ns_ = std::max(
          spin_until_ns_, now_ns + std::clamp(2 * (now_ns - earlier_ns), shortest_spin_ns, longest_spin_ns));
    } else if (is_done() || now_ns > spin_until_ns_) {
      return (has_finished() || exit_status_) && has_handled_any ? 0 : poll_sleeps();
    }
    if (now_ns - begin_ns > time_slice_ns) {
      handle_each_thread();
      return 0;
    }
    if (!has_handled) ::sched_yield();
  }
}

/// Polls sleeping threads, and interrupts restarted system calls whose timeout has expired. Returns the time
/// until it must be called again.
uint64_t Tracer::poll_sleeps() {
  if (tracees_.empty()) return UINT64_MAX;
  const uint64_t now_ns = monotonic_ns();
  if (now_ns >= next_poll_ns_) {
    next_poll_ns_ = now_ns + poll_period_ns;
    auto next = tracees_.upper_bound(latest_polled_tid_);
    for (size_t left = tracees_.size(); left > 0 && monotonic_ns() < now_ns + poll_budget_ns;
         --left, ++next) {
      if (next == tracees_.end()) next = tracees_.begin();
      next->second.restart.sleeps().poll(next->second.thread);
      latest_polled_tid_ = next->first;
    }
  }
  uint64_t next_ns = next_poll_ns_;
  for (auto& [tid, tracee] : tracees_) {
    const uint64_t deadline_ns = tracee.restart.deadline_ns();
    if (deadline_ns > now_ns) {
      next_ns = std::min(next_ns, deadline_ns);
    } else if (!tracee.thread.is_interrupted() && !tracee.is_in_group_stop) {
      tracee.thread.interrupt();
    }
  }
  return next_ns - now_ns;
}

void Tracer::stop() {
  if (std::exchange(is_stopping_, true)) return;
  // One thread of each process must stop, to unmap the translators and restore ignored signals. A thread that
  // has to stop anyway is preferred.
  std::set<const Process*> will_stop;
  for (const auto& [tid, tracee] : tracees_) {
    if (tracee.call || &tracee == stopped_) will_stop.insert(tracee.process.get());
  }
  for (auto& [tid, tracee] : tracees_) {
    Thread& thread = tracee.thread;
    Process* const process = tracee.process.get();
    if (tracee.call) tracee.call->request_end();
    tracee.is_native = !tracee.call && &tracee != stopped_ && thread.set_perf_breakpoints({}) &&
                       !thread.has_hit_breakpoint() && !thread.is_interrupted() &&
                       !tracee.restart.is_under_way() && process != nullptr;
    if (tracee.is_native && (process->has_translators() || process->ignored_signals().needs_restore()))
      tracee.is_native = !will_stop.insert(process).second;
    if (!tracee.is_native) thread.interrupt();
  }
}

bool Tracer::has_finished() const {
  return std::ranges::all_of(tracees_, [](const auto& entry) { return entry.second.is_native; });
}

bool Tracer::is_done() const {
  return has_finished() && std::ranges::none_of(tracees_, [](const auto& entry) {
           return entry.second.restart.is_under_way();
         });
}

bool Tracer::is_target_stopped() const {
  const auto first = tracees_.find(target_.pid());
  return first != tracees_.end() && first->second.is_in_group_stop;
}

void Tracer::finish() {
  // A thread with breakpoints or translated code cannot be abandoned, even if it is stuck in the kernel.
  for (uint64_t notice_ns = monotonic_ns() + detach_warning_ns; !has_finished();) {
    if (!handle_next()) await_child(std::min(poll_sleeps(), time_slice_ns));
    if (monotonic_ns() < notice_ns || has_finished()) continue;
    notice_ns = UINT64_MAX;
    const auto stuck =
        std::ranges::find_if(tracees_, [](const auto& entry) { return !entry.second.is_native; });
    context_.warn(
        fmt::format("waiting for thread {} to leave the kernel, so that weft can detach", stuck->first));
  }
  for (const auto& [tid, tracee] : tracees_) end_parked_calls(*tracee.process, TracedCall::End::interrupted);
  held_.write_all();
}

void Tracer::fail(const Error& error) {
  if (!failure_) failure_ = error;
  stop();
}

}  // namespace weft::itrace
