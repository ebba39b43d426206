#include "cli/instructions/tracing.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <future>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "capture/launch.hpp"
#include "cli/command.hpp"
#include "cli/instructions/outcome.hpp"
#include "cli/messages.hpp"
#include "cli/progress.hpp"

namespace weft::cli {
namespace {

/// How long an interrupted command is waited for.
constexpr int grace_ms = 2000;
constexpr uint64_t notice_delay_ns = 1'000'000'000;

/// Records until the calls have been traced, the processes have ended, or the user interrupts.
class Tracing {
 public:
  Tracing(const itrace::Options& options, const capture::RecordingOptions& recording)
      : options_(options),
        has_kernel_events_(std::ranges::any_of(recording.channels,
                                               [](const auto& channel) {
                                                 return !channel.kernel_events.empty() ||
                                                        !channel.probes.empty() || channel.sample_hz != 0;
                                               })),
        recording_(recording, [this](const std::string& text) {
          progress_.clear();
          print_warning(text);
        }) {
    auto tracer = std::make_unique<itrace::Tracer>(options);
    tracer_ = tracer.get();
    recording_.add_source(std::move(tracer));
  }

  int run(const std::vector<std::string>& command) {
    if (const auto path = capture::find_program(command[0])) tracer_->check_program(*path);
    launch_.emplace(command, recording_.environment(), signals_);
    recording_.start({capture::Target::launched, launch_->pid()});
    // The child stops for the tracer if it gets a signal before its exec, so somebody else waits for that.
    std::future<void> exec = std::async(std::launch::async, [this] { launch_->release(); });
    while (exec.wait_for(std::chrono::microseconds(200)) != std::future_status::ready) tracer_->drain();
    try {
      exec.get();
    } catch (const Error&) {
      // The child stops for the tracer on its way out.
      tracer_->finish();
      throw;
    }
    const bool has_succeeded = record();
    const int status = await_command();
    return has_succeeded ? status : status_own_failure;
  }

  int run(pid_t pid) {
    recording_.start({capture::Target::running, pid});
    return record() ? 0 : status_own_failure;
  }

 private:
  bool record() {
    bool has_succeeded = true;
    try {
      follow();
      tracer_->stop();
      tracer_->finish();
      if (launch_ && (has_kernel_events_ || tracer_->has_seen_tracepoints())) record_events();
      recording_.finish();
      progress_.clear();
      if (tracer_->failure()) throw Error(*tracer_->failure());
      if (!tracer_->function().was_found() && (launch_ || tracer_->has_searched())) throw explain_absence();
      commit();
      print_outcome(*tracer_, options_, recording_);
    } catch (const Error& error) {
      progress_.clear();
      print_error(error);
      has_succeeded = false;
    }
    tracer_->stop();
    tracer_->finish();
    exit_status_ = tracer_->exit_status();
    recording_.abandon();
    return has_succeeded;
  }

  void follow() {
    for (uint64_t notice_ns = monotonic_ns() + notice_delay_ns;
         !tracer_->is_done() && !take_interruption();) {
      // An earlier trace is kept until there is something to replace it with.
      if (tracer_->outcome().calls != 0) commit();
      const itrace::Location& function = tracer_->function();
      if (!launch_ && tracer_->has_searched() && !function.was_found() && !function.names_library()) return;
      // Whoever attaches is waiting to hear that the call can be made.
      const bool is_due =
          monotonic_ns() >= notice_ns || (!launch_ && tracer_->has_searched() && notice_ns != UINT64_MAX);
      if (is_due && tracer_->outcome().entries == 0) {
        notice_ns = UINT64_MAX;
        progress_.clear();
        print_note(
            function.was_found()
                ? fmt::format("waiting for a call of '{}'; Ctrl-C stops", function.text())
                : fmt::format("waiting for code with '{}' to be loaded; Ctrl-C stops, and lists near names",
                              function.text()));
      }
      progress_.update(recording_);
      recording_.drain_and_wait({signals_.descriptor()});
    }
  }

  /// What came after the calls belongs to their story.
  void record_events() {
    if (tracer_->outcome().calls == 0 || tracer_->failure()) return;
    commit();
    for (uint64_t notice_ns = monotonic_ns() + notice_delay_ns;
         interruption_ == 0 && !take_interruption() && !tracer_->exit_status();) {
      if (monotonic_ns() >= notice_ns) {
        notice_ns = UINT64_MAX;
        progress_.clear();
        print_note("the calls have been traced; events are recorded until the command ends, or Ctrl-C");
      }
      progress_.update(recording_);
      recording_.drain_and_wait({signals_.descriptor()});
    }
  }

  Error explain_absence() const {
    Error error = tracer_->function().explain_absence();
    if (launch_ || tracer_->function().names_library()) return error;
    return {error.code(), error.problem(), error.cause(),
            error.remedy() + "\n  LIBRARY:NAME waits for a library that is not loaded yet"};
  }

  void commit() {
    if (!std::exchange(is_committed_, true)) recording_.commit();
  }

  bool take_interruption() {
    const auto interruption = signals_.take_interruption();
    if (!interruption) return false;
    interruption_ = interruption->signal;
    // SIGINT asks weft to let go, and no more. A terminal sends it to the command as well.
    unsent_signal_ = interruption->is_from_terminal || interruption_ == SIGINT ? 0 : interruption_;
    return true;
  }

  int await_command() {
    for (bool has_waited = false; !exit_status_;) {
      launch_->update();
      if (launch_->exit_status()) return *launch_->exit_status();
      if (has_waited) {
        print_note(fmt::format("the command is still running, as process {}", launch_->pid()));
        return 128 + interruption_;
      }
      if (unsent_signal_ != 0) launch_->send(std::exchange(unsent_signal_, 0));
      const bool was_interrupted = interruption_ != 0;
      pollfd watched = {signals_.descriptor(), POLLIN, 0};
      const bool is_late = ::poll(&watched, 1, was_interrupted ? grace_ms : -1) == 0;
      has_waited = (take_interruption() && was_interrupted) || is_late;
    }
    return *exit_status_;
  }

  const itrace::Options& options_;
  bool has_kernel_events_;
  capture::RecorderSignals signals_;
  Progress progress_;
  capture::Recording recording_;
  itrace::Tracer* tracer_;  ///< The recording owns it.
  std::optional<capture::Launch> launch_;
  bool is_committed_ = false;
  int interruption_ = 0;
  int unsent_signal_ = 0;  ///< Passed on once the command runs natively again.
  std::optional<int> exit_status_;
};

}  // namespace

int trace_command(const itrace::Options& options, const capture::RecordingOptions& recording,
                  const std::vector<std::string>& command) {
  try {
    return Tracing(options, recording).run(command);
  } catch (const capture::LaunchError& error) {
    print_error(error);
    return error.exit_status();
  }
}

int trace_process(const itrace::Options& options, const capture::RecordingOptions& recording, int pid) {
  return Tracing(options, recording).run(pid);
}

}  // namespace weft::cli
