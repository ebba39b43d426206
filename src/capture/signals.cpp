#include "capture/signals.hpp"

#include <sys/signalfd.h>

#include "base/descriptor_limit.hpp"
#include "base/error.hpp"

namespace weft::capture {

RecorderSignals::RecorderSignals(bool handles_user_signals) {
  sigset_t handled;
  ::sigemptyset(&handled);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD}) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    // nohup asks for the recording to outlive its terminal.
    if (signal != SIGHUP || action.sa_handler != SIG_IGN) ::sigaddset(&handled, signal);
  }
  if (handles_user_signals) {
    ::sigaddset(&handled, SIGUSR1);
    ::sigaddset(&handled, SIGUSR2);
  }
  // A failed write reports these two as an errno as well.
  sigset_t blocked = handled;
  ::sigaddset(&blocked, SIGPIPE);
  ::sigaddset(&blocked, SIGXFSZ);
  ::sigprocmask(SIG_BLOCK, &blocked, &original_mask_);
  signals_.reset(::signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw errno_error(errno, "cannot listen for signals", "raise 'ulimit -n'");

  // If SIGCHLD stayed ignored, the kernel would throw the program's exit status away.
  struct sigaction by_default{};
  by_default.sa_handler = SIG_DFL;
  ::sigaction(SIGCHLD, &by_default, &original_child_action_);

  original_descriptor_limit_ = raise_descriptor_limit();
}

std::optional<RecorderSignals::Interruption> RecorderSignals::take_interruption() const {
  signalfd_siginfo signal{};
  while (::read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo != SIGCHLD)
      return {{static_cast<int>(signal.ssi_signo), signal.ssi_code == SI_KERNEL}};
  }
  return std::nullopt;
}

void RecorderSignals::restore_in_child() const {
  ::setrlimit(RLIMIT_NOFILE, &original_descriptor_limit_);
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace weft::capture
