// Taking hold of threads, waiting for them and letting go. tracer_stops.cpp says what each stop leads to.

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
#include "itrace/refusal.hpp"

namespace weft::itrace {
namespace {

/// How long the other sources wait for their turn.
constexpr uint64_t turn_ns = 1'000'000;
/// Waking a sleeping CPU takes longer than most stops are apart.
constexpr uint64_t spin_ns = 150'000;
constexpr uint64_t flush_period_ns = 200'000'000;
/// How often sleeping threads are looked at, and for how long at most.
constexpr uint64_t look_period_ns = 4'000'000;
constexpr uint64_t look_budget_ns = 200'000;
constexpr uint64_t release_patience_ns = 10'000'000'000;

void await_child(uint64_t longest_ns) {
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  const timespec timeout = {0, static_cast<long>(longest_ns)};
  ::sigtimedwait(&child, nullptr, &timeout);
}

}  // namespace

Tracer::Tracer(const Options& options)
    : shared_{.options = options,
              .function = Location(options.function),
              .until = options.until.empty() ? std::nullopt : std::optional(Location(options.until)),
              // A failure must not unwind through a thread that is half way out of translated code.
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
  for (const std::string& text : {shared_.options.function, shared_.options.until}) {
    if (!text.empty()) Location(text).find({&module, 1}, nullptr);
  }
}

void Tracer::start(capture::Output& output, const capture::Target& target) {
  output_ = &output;
  target_ = target;
  file_ = output.trace().create_file(replay::log_name);
  events_.emplace(output);
}

void Tracer::hold(const std::function<void()>& work) {
  pid_t holder = 0;
  std::future<void> result = std::async(std::launch::async, [&] {
    holder = ::gettid();
    try {
      attach(target_.pid());
      work();
    } catch (...) {
      let_go();
      throw;
    }
    let_go();
  });
  result.wait();
  // The kernel releases the tracees a moment after the thread can be joined.
  while (::syscall(SYS_tgkill, ::getpid(), holder, 0) == 0) ::sched_yield();
  result.get();
}

void Tracer::let_go() {
  stop();
  finish();
  for (;;) {
    if (handle_next()) continue;
    if (is_done()) break;
    await_child(std::min(watch_sleeps(), turn_ns));
  }
  tracees_.clear();
}

void Tracer::attach(pid_t pid) {
  if (target_.kind != capture::Target::running) {
    if (!Thread::seize(pid)) throw explain_refusal(pid, errno);
    tracees_.try_emplace(pid, pid);
    return;
  }
  // A thread that is not held yet may be starting others.
  for (bool has_added = true; std::exchange(has_added, false);) {
    for (const uint32_t id : list_threads(pid)) {
      const auto tid = static_cast<pid_t>(id);
      if (tracees_.contains(tid)) continue;
      if (Thread::seize(tid)) {
        Tracee& tracee = adopt(tid);
        tracee.restart.sleeps().look_back(tracee.thread);
        has_added = true;
        continue;
      }
      const int code = errno;
      const TaskStatus status(tid);
      const bool has_ended = !status.exists() || status.text("State").find_first_of("ZX") == 0;
      if (!has_ended && status.tracer().tid() != static_cast<uint32_t>(::gettid()))
        throw explain_refusal(tid, code);
    }
  }
  if (tracees_.empty()) throw explain_refusal(pid, ESRCH);
  Tracee& first = tracees_.begin()->second;
  try_to([&] { first.process->locate_at_attach(); });
  first.process->take_breakpoint_change();
  has_searched_ = first.process->has_located();
  if (!has_searched_) first.thread.interrupt();
  for (auto& [tid, tracee] : tracees_) protect_pending_sigcont(tracee);
  for (auto& [tid, tracee] : tracees_) update_breakpoints(tracee);
}

/// For a thread that may be running.
void Tracer::update_breakpoints(Tracee& tracee) {
  if (is_stopping_ || tracee.call) return;
  if (!tracee.thread.set_quiet_breakpoints(tracee.process->breakpoints(wants_calls())))
    tracee.thread.interrupt();
}

/// The others get their new breakpoints before the thread that changed them can hand them any work.
void Tracer::spread_breakpoints(Tracee& changer) {
  if (!changer.process || !changer.process->take_breakpoint_change()) return;
  for (auto& [tid, other] : tracees_) {
    if (other.process == changer.process && &other != &changer) update_breakpoints(other);
  }
}

/// A perf breakpoint sends SIGSTOP, which makes the kernel discard every pending SIGCONT of the process. So a
/// process that keeps one pending, by blocking it, gets ptrace's breakpoints instead. The tracer finds out in
/// time, because a SIGCONT makes every seized thread report PTRACE_EVENT_STOP.
void Tracer::protect_pending_sigcont(Tracee& tracee) {
  if (!tracee.thread.allows_quiet_breakpoints()) return;
  const TaskStatus status(tracee.thread.tid());
  const SignalSet pending = status.number("SigPnd", 16) | status.number("ShdPnd", 16);
  if ((pending & status.number("SigBlk", 16) & signal_bit(SIGCONT)) == 0) return;
  for (auto& [tid, sibling] : tracees_) {
    if (sibling.process != tracee.process) continue;
    sibling.thread.avoid_quiet_breakpoints();
    if (&sibling != &tracee) update_breakpoints(sibling);
  }
}

Tracer::Tracee& Tracer::adopt(pid_t tid) {
  const auto [place, is_new] = tracees_.try_emplace(tid, tid);
  Tracee& tracee = place->second;
  if (!is_new) return tracee;
  const auto pid = static_cast<pid_t>(TaskStatus(tid).pid());
  const auto sibling = std::ranges::find_if(tracees_, [&](const auto& entry) {
    return entry.second.process && entry.second.process->pid() == pid;
  });
  if (sibling == tracees_.end()) {
    tracee.process = std::make_shared<Process>(shared_, pid, tid, false);
  } else {
    tracee.process = sibling->second.process;
    if (!sibling->second.thread.allows_quiet_breakpoints()) tracee.thread.avoid_quiet_breakpoints();
  }
  return tracee;
}

bool Tracer::handle_next() {
  int status = 0;
  const pid_t tid = ::waitpid(-1, &status, WNOHANG | __WALL);
  if (tid < 0 && errno == ECHILD) {
    while (!tracees_.empty()) remove(tracees_.begin()->first, TracedCall::End::exited);
  }
  if (tid <= 0) return false;
  if (tid == target_.pid() && !WIFSTOPPED(status))
    exit_status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  try {
    WIFSTOPPED(status) ? handle_stop(adopt(tid), status) : remove(tid, TracedCall::End::exited);
  } catch (const ThreadGone&) {  // NOLINT(bugprone-empty-catch): the next wait reports its end.
  }
  stopped_ = nullptr;
  return true;
}

uint64_t Tracer::drain() {
  const uint64_t begin_ns = monotonic_ns();
  if (begin_ns >= next_flush_ns_) {
    next_flush_ns_ = begin_ns + flush_period_ns;
    for (const auto& [tid, tracee] : tracees_) {
      if (tracee.call) tracee.call->flush();
    }
  }
  watch_sleeps();
  for (uint64_t latest_stop_ns = 0;;) {
    const bool has_handled = handle_next();
    const uint64_t now_ns = monotonic_ns();
    if (has_handled) latest_stop_ns = now_ns;
    if (!has_handled && (is_done() || now_ns - latest_stop_ns > spin_ns))
      return (has_finished() || exit_status_) && latest_stop_ns != 0 ? 0 : watch_sleeps();
    if (now_ns - begin_ns > turn_ns) return 0;
    if (!has_handled) ::sched_yield();
  }
}

/// Interrupts the calls whose time is up, and notes who else sleeps. Returns how long the next time can wait.
uint64_t Tracer::watch_sleeps() {
  if (tracees_.empty()) return UINT64_MAX;
  const uint64_t now_ns = monotonic_ns();
  if (now_ns >= next_look_ns_) {
    next_look_ns_ = now_ns + look_period_ns;
    auto next = tracees_.upper_bound(latest_looked_at_);
    for (size_t left = tracees_.size(); left > 0 && monotonic_ns() < now_ns + look_budget_ns;
         --left, ++next) {
      if (next == tracees_.end()) next = tracees_.begin();
      next->second.restart.sleeps().look(next->second.thread);
      latest_looked_at_ = next->first;
    }
  }
  uint64_t next_ns = next_look_ns_;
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
  // One thread of a process has to stop, to take the translators out of it and put its signals right.
  std::set<const Process*> served;
  for (const auto& [tid, tracee] : tracees_) {
    if (tracee.call || &tracee == stopped_) served.insert(tracee.process.get());
  }
  for (auto& [tid, tracee] : tracees_) {
    Thread& thread = tracee.thread;
    Process* const process = tracee.process.get();
    if (tracee.call) tracee.call->request_end();
    tracee.is_native = !tracee.call && &tracee != stopped_ && thread.set_quiet_breakpoints({}) &&
                       !thread.has_hit_breakpoint() && !thread.is_interrupted() &&
                       !tracee.restart.is_under_way() && process != nullptr;
    if (tracee.is_native && (process->has_translators() || process->ignored_signals().are_owed()))
      tracee.is_native = !served.insert(process).second;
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
  // A thread that is stuck in the kernel must be waited for as long as it has breakpoints or translated code.
  for (uint64_t notice_ns = monotonic_ns() + release_patience_ns; !has_finished();) {
    if (!handle_next()) await_child(std::min(watch_sleeps(), turn_ns));
    if (monotonic_ns() < notice_ns || has_finished()) continue;
    notice_ns = UINT64_MAX;
    const auto stuck =
        std::ranges::find_if(tracees_, [](const auto& entry) { return !entry.second.is_native; });
    shared_.warn(
        fmt::format("waiting for thread {} to come out of the kernel, to let go of it", stuck->first));
  }
  for (const auto& [tid, tracee] : tracees_) end_parked_calls(*tracee.process, TracedCall::End::interrupted);
}

void Tracer::fail(const Error& error) {
  if (!failure_) failure_ = error;
  stop();
}

}  // namespace weft::itrace
