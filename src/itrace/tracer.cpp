// Taking hold of threads, waiting for them and letting go. tracer_stops.cpp says what each stop leads to.

#include "itrace/tracer.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/wait.h>

#include <algorithm>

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
constexpr uint64_t release_patience_ns = 10'000'000'000;

void await_child(long longest_ns) {
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  const timespec timeout = {0, longest_ns};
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

Tracer::~Tracer() {
  try {
    stop();
    finish();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nothing more can be done for the program.
  }
}

void Tracer::check_program(const std::string& path) {
  const std::unique_ptr<symbols::Binary> binary = symbols::Binary::open(path);
  if (!binary) return;
  const Module module = {binary.get(), path};
  for (const std::string& text : {shared_.options.function, shared_.options.until}) {
    if (!text.empty()) Location(text).find({&module, 1}, nullptr);
  }
}

void Tracer::start(capture::Output& output, const capture::Target& target) {
  const pid_t pid = target.pid;
  output_ = &output;
  first_pid_ = pid;
  file_ = output.trace().create_file(replay::log_name);
  events_.emplace(output);
  if (target.kind == capture::Target::running) return attach(pid);
  if (!Thread::seize(pid)) throw explain_refusal(pid, errno);
  tracees_.try_emplace(pid, pid);
}

void Tracer::attach(pid_t pid) {
  // A thread that is not held yet may be starting others.
  for (bool has_added = true; std::exchange(has_added, false);) {
    for (const uint32_t id : list_threads(pid)) {
      const auto tid = static_cast<pid_t>(id);
      if (tracees_.contains(tid)) continue;
      if (Thread::seize(tid)) {
        adopt(tid).thread.interrupt();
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
}

Tracer::Tracee& Tracer::adopt(pid_t tid) {
  const auto [place, is_new] = tracees_.try_emplace(tid, tid);
  Tracee& tracee = place->second;
  if (!is_new) return tracee;
  const auto pid = static_cast<pid_t>(TaskStatus(tid).pid());
  const auto sibling = std::ranges::find_if(tracees_, [&](const auto& entry) {
    return entry.second.process && entry.second.process->pid() == pid;
  });
  tracee.process = sibling != tracees_.end() ? sibling->second.process
                                             : std::make_shared<Process>(shared_, pid, tid, false);
  return tracee;
}

bool Tracer::handle_next() {
  int status = 0;
  const pid_t tid = ::waitpid(-1, &status, WNOHANG | __WALL);
  if (tid < 0 && errno == ECHILD) {
    while (!tracees_.empty()) handle_end(tracees_.begin()->first, 0);
  }
  if (tid <= 0) return false;
  try {
    WIFSTOPPED(status) ? handle_stop(adopt(tid), status) : handle_end(tid, status);
  } catch (const ThreadGone&) {  // NOLINT(bugprone-empty-catch): the next wait reports its end.
  }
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
  for (uint64_t latest_stop_ns = 0;;) {
    const bool has_handled = handle_next();
    const uint64_t now_ns = monotonic_ns();
    if (has_handled) latest_stop_ns = now_ns;
    if (!has_handled && (is_done() || now_ns - latest_stop_ns > spin_ns))
      return (is_done() || exit_status_) && latest_stop_ns != 0 ? 0 : UINT64_MAX;
    if (now_ns - begin_ns > turn_ns) return 0;
    if (!has_handled) ::sched_yield();
  }
}

void Tracer::stop() {
  if (std::exchange(is_stopping_, true)) return;
  for (const auto& [tid, tracee] : tracees_) {
    if (tracee.call) tracee.call->request_end();
    tracee.thread.interrupt();
  }
}

void Tracer::finish() {
  // A thread that is stuck in the kernel must be waited for as long as it has breakpoints or translated code.
  for (uint64_t notice_ns = monotonic_ns() + release_patience_ns; !is_done();) {
    if (!handle_next()) await_child(turn_ns);
    if (monotonic_ns() < notice_ns || is_done()) continue;
    notice_ns = UINT64_MAX;
    shared_.warn(fmt::format("waiting for thread {} to come out of the kernel, to let go of it",
                             tracees_.begin()->first));
  }
}

void Tracer::fail(const Error& error) {
  if (!failure_) failure_ = error;
  stop();
}

}  // namespace weft::itrace
