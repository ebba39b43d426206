#include "itrace/ignored_signals.hpp"

#include "base/proc.hpp"
#include "itrace/signal_mask.hpp"
#include "itrace/x86/remote_calls.hpp"

namespace weft::itrace {
namespace {

SignalSet ignored_by(const TaskStatus& status) { return status.number("SigIgn", 16) & tracer_signals; }

}  // namespace

void IgnoredSignals::note(const Thread& thread) { signals_ |= ignored_by(TaskStatus(thread.tid())); }

void IgnoredSignals::begin_call(const Thread& thread) {
  note(thread);
  ++calls_;
}

bool IgnoredSignals::discards(const Thread& thread, const Stop& stop) const {
  const int signal = stop.signal.si_signo;
  // An untraced thread may have installed a handler since the signal was noted as ignored.
  return signal != 0 && (signals_ & signal_bit(signal)) != 0 && !stop.is_fault() &&
         disposition_of(thread, signal) != Disposition::handled;
}

void IgnoredSignals::reload(const Thread& thread, int signal) {
  if (signal != SIGTRAP && signal != SIGSEGV) return;
  signals_ = (signals_ & ~signal_bit(signal)) | (ignored_by(TaskStatus(thread.tid())) & signal_bit(signal));
}

void IgnoredSignals::restore(Thread& thread, AddressSpace& space) {
  // Setting SIG_IGN discards the signal in every thread, which could lose the pending trap of another traced
  // call.
  if (signals_ == 0 || calls_ > 1) return;
  const TaskStatus status(thread.tid());
  const SignalSet reset = signals_ & ~ignored_by(status) & ~status.number("SigCgt", 16);
  if (calls_ == 0) signals_ = 0;
  if (reset == 0 || !x86::RemoteCalls::can_make_system_calls(thread, status)) return;
  x86::RemoteCalls remote(thread, space);
  for (const int signal : {SIGTRAP, SIGSEGV}) {
    if ((reset & signal_bit(signal)) != 0)
      remote.set_signal_handler(signal, reinterpret_cast<uint64_t>(SIG_IGN));
  }
}

}  // namespace weft::itrace
