#include "itrace/signal_mask.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "base/proc.hpp"

namespace weft::itrace {
namespace {

constexpr int first_queued_signal = 32;
// A program may count on a few signals that it sent itself arriving one straight after the other.
constexpr unsigned patience_with_timers = 3;
constexpr unsigned patience_with_senders = 64;

}  // namespace

void SignalMask::apply(SignalSet mask) {
  if (std::exchange(applied_, mask) != mask) thread_.set_signal_mask(mask);
}

void SignalMask::apply_tracers() { apply((programs_ | deferred_) & ~tracers_signals); }

void SignalMask::apply_programs() {
  apply(programs_);
  for (const int signal : {SIGTRAP, SIGSEGV}) {
    if ((held_ & signal_bit(signal)) != 0) ::syscall(SYS_tkill, thread_.tid(), signal);
  }
  held_ = 0;
}

void SignalMask::note_delivery(const siginfo_t& signal, uint64_t instructions, uint64_t allowance) {
  const bool is_timer = signal.si_code == SI_TIMER || signal.si_code == SI_KERNEL;
  if (instructions < latest_return_ || instructions - latest_return_ > (is_timer ? allowance : 0)) {
    deliveries_without_progress_ = 0;
    pressing_ = 0;
    return;
  }
  if (!is_timer && (signal.si_code > 0 || signal.si_signo >= first_queued_signal)) return;
  if (++deliveries_without_progress_ >= (is_timer ? patience_with_timers : patience_with_senders)) {
    pressing_ |= signal_bit(signal.si_signo);
  }
}

bool SignalMask::defer_until(uint64_t instructions, uint64_t allowance) {
  if (instructions == latest_return_) {
    deferred_ = pressing_;
  } else if (instructions - latest_return_ >= allowance) {
    deferred_ = 0;
  }
  return deferred_ != 0;
}

Disposition disposition_of(const Thread& thread, int signal) {
  constexpr SignalSet ignored_by_default =
      signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCONT);
  const TaskStatus status(thread.tid());
  if ((status.number("SigCgt", 16) & signal_bit(signal)) != 0) return Disposition::handled;
  return ((status.number("SigIgn", 16) | ignored_by_default) & signal_bit(signal)) != 0
             ? Disposition::ignored
             : Disposition::stops_or_kills;
}

}  // namespace weft::itrace
