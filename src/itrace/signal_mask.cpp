#include "itrace/signal_mask.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "base/proc.hpp"

namespace weft::itrace {
namespace {

constexpr int first_queued_signal = 32;
// A signal is deferred after this many deliveries in a row with no progress in between. The limit is higher
// for signals sent with kill, since a program may rely on several of its own arriving at once.
constexpr unsigned max_timer_deliveries = 3;
constexpr unsigned max_kill_deliveries = 64;

}  // namespace

void SignalMask::apply(SignalSet mask) {
  if (std::exchange(applied_mask_, mask) != mask) thread_.set_signal_mask(mask);
}

void SignalMask::apply_tracer_mask() { apply((program_mask_ | deferred_) & ~tracer_signals); }

void SignalMask::apply_program_mask() {
  apply(program_mask_);
  for (const int signal : {SIGTRAP, SIGSEGV}) {
    if ((to_resend_ & signal_bit(signal)) != 0) ::syscall(SYS_tkill, thread_.tid(), signal);
  }
  to_resend_ = 0;
}

void SignalMask::note_delivery(const siginfo_t& signal, uint64_t instructions, uint64_t budget) {
  const bool is_timer = signal.si_code == SI_TIMER || signal.si_code == SI_KERNEL;
  if (instructions < latest_return_ || instructions - latest_return_ > (is_timer ? budget : 0)) {
    deliveries_without_progress_ = 0;
    flooding_ = 0;
    return;
  }
  if (!is_timer && (signal.si_code > 0 || signal.si_signo >= first_queued_signal)) return;
  if (++deliveries_without_progress_ >= (is_timer ? max_timer_deliveries : max_kill_deliveries)) {
    flooding_ |= signal_bit(signal.si_signo);
  }
}

bool SignalMask::defer_until(uint64_t instructions, uint64_t budget) {
  if (instructions == latest_return_) {
    deferred_ = flooding_;
  } else if (instructions - latest_return_ >= budget) {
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
