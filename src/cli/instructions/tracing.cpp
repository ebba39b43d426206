#include "cli/instructions/tracing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "capture/launch.hpp"
#include "cli/command.hpp"
#include "cli/instructions/outcome.hpp"
#include "cli/instructions/worker.hpp"
#include "cli/messages.hpp"
#include "cli/recorder/recording_loop.hpp"

namespace weft::cli {
namespace {

/// How long an interrupted command is waited for.
constexpr uint64_t command_grace_ns = 2'000'000'000;
constexpr uint64_t suspension_check_period_ns = 50'000'000;
constexpr uint64_t notice_delay_ns = 1'000'000'000;

/// Records until the calls have been traced, the processes have ended, or the user interrupts.
class Tracing {
 public:
  Tracing(const itrace::Options& options, const capture::RecordingOptions& recording, Worker& worker)
      : options_(options),
        worker_(worker),
        has_kernel_events_(std::ranges::any_of(recording.channels,
                                               [](const auto& channel) {
                                                 return !channel.kernel_events.empty() ||
                                                        !channel.probes.empty() || channel.sample_hz != 0;
                                               })),
        loop_(recording) {
    auto tracer = std::make_unique<itrace::Tracer>(options);
    tracer_ = tracer.get();
    recording_.add_source(std::move(tracer));
  }

  int run(const std::vector<std::string>& command) {
    if (const auto path = capture::find_program(command[0])) tracer_->check_program(*path);
    launch_.emplace(command, recording_.environment(), worker_.signals());
    record({capture::Target::launched, {launch_->pid()}});
    const int status = await_command();
    return has_failed_ ? status_own_failure : status;
  }

  int run(pid_t pid) {
    record({capture::Target::running, {pid}, false});
    return has_failed_ ? status_own_failure : 0;
  }

 private:
  void record(const capture::Target& target) {
    worker_.leave_session();
    recording_.start(target);
    tracer_->run_attached([this] {
      if (launch_) release_command();
      attempt([this] {
        follow();
        tracer_->stop();
        tracer_->finish();
        record_events([this] { return tracer_->is_done(); });
      });
      if (tracer_->is_done()) return;
      conclude();
      recording_.unlock_trace();
      linger();
    });
    conclude();
    exit_status_ = tracer_->exit_status();
    recording_.abandon();
  }

  void release_command() {
    // A signal before the exec stops the child until the tracer handles it, so another thread waits for the
    // exec.
    std::future<void> exec = std::async(std::launch::async, [this] { launch_->release(); });
    while (exec.wait_for(std::chrono::microseconds(200)) != std::future_status::ready) tracer_->drain();
    exec.get();
  }

  void attempt(const auto& action) {
    try {
      if (!has_failed_) action();
    } catch (const Error& error) {
      loop_.clear_progress();
      print_error(error);
      has_failed_ = true;
      tracer_->stop();
      tracer_->finish();
    }
  }

  void conclude() {
    if (std::exchange(has_concluded_, true)) return;
    attempt([this] {
      record_events([] { return false; });
      recording_.finish();
      loop_.clear_progress();
      if (tracer_->failure()) throw Error(*tracer_->failure());
      if (const auto& function = tracer_->function();
          function && !function->was_found() && (launch_ || tracer_->has_searched()))
        throw explain_absence(*function);
      commit();
      print_outcome(*tracer_, options_, recording_);
    });
  }

  /// Waits for the system calls that the tracer has interrupted, but lets the parent exit meanwhile.
  void linger() {
    for (uint64_t leave_ns = never_ns; !tracer_->is_done();) {
      take_interruption();
      if (launch_ && unsent_signal_ != 0 && !tracer_->exit_status())
        launch_->send(std::exchange(unsent_signal_, 0));
      if (!launch_ || interruption_ != 0 || tracer_->exit_status())
        leave_ns = std::min(leave_ns, monotonic_ns() + notice_delay_ns);
      if (monotonic_ns() >= leave_ns && worker_.has_parent()) {
        print_note(
            fmt::format("process {} stays until a system call that weft interrupted has ended", ::getpid()));
        const int status = launch_ ? tracer_->exit_status().value_or(128 + interruption_) : 0;
        worker_.let_parent_exit(has_failed_ ? status_own_failure : status);
      }
      worker_.wait(std::min(tracer_->drain(), notice_delay_ns));
    }
  }

  /// Whether weft was stopped and the command was not. If one Ctrl-Z stopped both, tracing resumes with them.
  bool is_suspended_alone() {
    if (monotonic_ns() < next_suspension_check_ns_) return false;
    next_suspension_check_ns_ = monotonic_ns() + suspension_check_period_ns;
    const bool is_alone = worker_.is_parent_stopped() && !(launch_ && tracer_->is_target_stopped());
    // The two do not stop or continue at the same instant, so it takes two checks in a row.
    return std::exchange(was_suspended_alone_, is_alone) && is_alone;
  }

  void follow() {
    uint64_t notice_ns = monotonic_ns() + notice_delay_ns;
    const auto should_continue = [&] {
      if (tracer_->has_finished() || take_interruption() || is_suspended_alone()) return false;
      // An earlier trace is kept until there is something to replace it with.
      if (tracer_->outcome().calls != 0) commit();
      if (!tracer_->function()) {
        if (!launch_ && tracer_->is_tracing_every_thread() && std::exchange(notice_ns, never_ns) != never_ns)
          loop_.note("tracing every thread; Ctrl-C stops");
        return true;
      }
      const itrace::Location& function = *tracer_->function();
      if (!launch_ && tracer_->has_searched() && !function.was_found() && !function.names_library())
        return false;
      // A user who attaches needs to know at once when weft is ready for the call.
      const bool is_due =
          monotonic_ns() >= notice_ns || (!launch_ && tracer_->has_searched() && notice_ns != never_ns);
      if (is_due && tracer_->outcome().entries == 0) {
        notice_ns = never_ns;
        loop_.note(
            function.was_found()
                ? fmt::format("waiting for a call of '{}'; Ctrl-C stops", function.text())
                : fmt::format("waiting for code with '{}' to be loaded; Ctrl-C stops, and lists near names",
                              function.text()));
      }
      return true;
    };
    loop_.run({[this] { return worker_.descriptors(); }, should_continue});
  }

  /// Goes on recording a command's other events after its calls have been traced.
  void record_events(const auto& is_enough) {
    if (!launch_ || !(has_kernel_events_ || tracer_->has_seen_tracepoints())) return;
    if (tracer_->outcome().calls == 0 || tracer_->failure()) return;
    commit();
    if (events_notice_ns_ == 0) events_notice_ns_ = monotonic_ns() + notice_delay_ns;
    const auto should_continue = [&] {
      if (interruption_ != 0 || take_interruption() || tracer_->exit_status() || is_enough() ||
          recording_.must_stop())
        return false;
      if (monotonic_ns() >= events_notice_ns_) {
        events_notice_ns_ = never_ns;
        loop_.note("the calls have been traced; events are recorded until the command ends, or Ctrl-C");
      }
      return true;
    };
    loop_.run({[this] { return worker_.descriptors(); }, should_continue});
  }

  Error explain_absence(const itrace::Location& function) const {
    Error error = function.explain_absence();
    if (launch_ || function.names_library()) return error;
    return {error.code(), error.problem(), error.cause(),
            error.remedy() + "\n  LIBRARY:NAME waits for a library that is not loaded yet"};
  }

  void commit() {
    if (!std::exchange(is_committed_, true)) recording_.commit();
  }

  bool take_interruption() {
    const auto interruption = worker_.take_interruption();
    if (!interruption) return false;
    interruption_ = interruption->signal;
    // SIGINT and SIGKILL only make weft detach. A terminal sends its signals to the command as
    // well.
    const bool is_for_weft =
        interruption->is_from_terminal || interruption_ == SIGINT || interruption_ == SIGKILL;
    unsent_signal_ = is_for_weft ? 0 : interruption_;
    return true;
  }

  int await_command() {
    for (bool has_waited = false; !exit_status_;) {
      launch_->update();
      if (launch_->exit_status()) return *launch_->exit_status();
      if (!worker_.has_parent()) return status_own_failure;
      if (has_waited) {
        print_note(fmt::format("the command is still running, as process {}", launch_->pid()));
        return 128 + interruption_;
      }
      if (unsent_signal_ != 0) launch_->send(std::exchange(unsent_signal_, 0));
      const bool was_interrupted = interruption_ != 0;
      const bool is_late = !worker_.wait(was_interrupted ? command_grace_ns : never_ns);
      has_waited = (take_interruption() && was_interrupted) || is_late;
    }
    return *exit_status_;
  }

  const itrace::Options& options_;
  Worker& worker_;
  bool has_kernel_events_;
  RecordingLoop loop_;
  capture::Recording& recording_ = loop_.recording();
  itrace::Tracer* tracer_;  ///< The recording owns it.
  std::optional<capture::Launch> launch_;
  bool is_committed_ = false;
  bool has_failed_ = false;
  bool has_concluded_ = false;
  bool was_suspended_alone_ = false;
  uint64_t next_suspension_check_ns_ = 0;
  uint64_t events_notice_ns_ = 0;
  int interruption_ = 0;
  int unsent_signal_ = 0;  ///< Passed on once the command runs natively again.
  std::optional<int> exit_status_;
};

}  // namespace

int trace_command(const itrace::Options& options, const capture::RecordingOptions& recording,
                  const std::vector<std::string>& command) {
  try {
    return Worker::run([&](Worker& worker) { return Tracing(options, recording, worker).run(command); });
  } catch (const capture::LaunchError& error) {
    print_error(error);
    return error.exit_status();
  }
}

int trace_process(const itrace::Options& options, const capture::RecordingOptions& recording, int pid) {
  return Worker::run([&](Worker& worker) { return Tracing(options, recording, worker).run(pid); });
}

}  // namespace weft::cli
