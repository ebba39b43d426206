#include "itrace/system_call_restart.hpp"

#include <cerrno>

#include "itrace/signal_mask.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace {

void SystemCallRestart::handle(Thread& thread, const AddressSpace& space, const Stop& stop) {
  if (!restart_ && (stop.is_fault() || stop.kind == Stop::Kind::breakpoint)) return;
  const bool is_system_call = stop.kind == Stop::Kind::system_call;
  const bool is_entry = is_system_call && thread.system_call_info().is_entry;
  if (is_entry) group_stop_sleeps_.reset();
  if (!restart_ && is_entry) return;
  Registers registers = thread.registers();
  if (!restart_) {
    if (has_failed_natively(thread)) return;
    if (x86::was_interrupted(registers)) hidden_number_ = registers.raw.orig_rax;
    begin(thread, space, registers);
    if (!restart_ && (is_system_call || !x86::restart_after_eintr(registers))) return;
  } else if (is_entry) {
    restart_->call.skip(registers, space, restart_->done_bytes);
    return thread.set_registers(registers);
  } else if (is_system_call) {
    leave(*restart_, thread, registers);
  } else if (!x86::will_restart(registers)) {
    x86::undo_restart(registers, restart_->call.number());
  }

  if (restart_) {
    const Restart& restart = *restart_;
    const auto done = static_cast<int64_t>(restart.done_bytes);
    const int signal = stop.signal.si_signo;
    registers[x86::rax] = restart.code;
    if (is_system_call) {
      // The kernel restarts a call only in its signal-handling path, which PTRACE_INTERRUPT makes the thread
      // take.
      thread.interrupt();
    } else if (signal != 0 && disposition_of(thread, signal) == Disposition::handled) {
      end(restart, thread, registers, done != 0 ? done : restart.code);
    } else if (monotonic_ns() >= restart.deadline_ns) {
      end(restart, thread, registers, done != 0 ? done : restart.call.timeout_result());
    }
  }
  thread.set_registers(registers);
}

void SystemCallRestart::handle_group_stop(Thread& thread, const AddressSpace& space) {
  handle(thread, space, {Stop::Kind::interruption});
  Registers registers = thread.registers();
  const int64_t done = restart_ ? static_cast<int64_t>(restart_->done_bytes) : 0;
  // The number alone does not tell: a read fails with EINTR on a socket with a timeout, but not on a pipe.
  const bool is_hidden =
      x86::result_of(registers) == x86::erestartnohand && registers.raw.orig_rax == hidden_number_;
  if (done == 0 && !is_hidden) return;
  registers[x86::rax] = done != 0 ? done : -EINTR;
  if (restart_) end(*restart_, thread, registers, x86::result_of(registers));
  thread.set_registers(registers);
  group_stop_sleeps_ = count_sleeps(thread);
}

void SystemCallRestart::begin(Thread& thread, const AddressSpace& space, Registers& registers) {
  if (!x86::has_just_left_system_call(registers, space)) return;
  std::optional<x86::BlockingCall> call = x86::BlockingCall::cut_short(
      thread.tid(), space, registers, thread.system_call_info().has_32_bit_numbers);
  const int64_t result = x86::result_of(registers);
  if (!call || latest_completion_ == Completion{count_sleeps(thread), result, call->arguments()}) return;
  Restart& restart = restart_.emplace(Restart{std::move(*call)});
  if (restart.call.timeout_ns() != 0) {
    restart.deadline_ns =
        sleeps_.begin_ns(thread, restart.call.number(), restart.call.arguments()) + restart.call.timeout_ns();
  }
  restart.done_bytes = std::max<int64_t>(result, 0);
  restart.code = x86::will_restart(registers) ? result : int64_t{x86::erestartnohand};
  thread.stop_at_system_calls(true);
}

void SystemCallRestart::leave(Restart& restart, Thread& thread, Registers& registers) {
  const x86::BlockingCall& call = restart.call;
  call.restore_arguments(registers);
  if (x86::was_interrupted(registers) || x86::will_restart(registers)) return;
  const int64_t result = x86::result_of(registers);
  if (result > 0 && call.total_bytes() != 0) {
    restart.done_bytes += result;
    restart.code = x86::erestartnohand;
    if (call.timeout_ns() != 0 && call.has_timeout_between_bytes())
      restart.deadline_ns = monotonic_ns() + call.timeout_ns();
    if (restart.done_bytes < call.total_bytes()) return;
  }
  // A socket reports a reset or a lost peer only once. The repeated call has consumed that error, so return
  // it in place of the count.
  const bool is_consumed_error = call.is_sending() && (result == -ECONNRESET || result == -ETIMEDOUT);
  end(restart, thread, registers,
      restart.done_bytes == 0 || is_consumed_error ? result : static_cast<int64_t>(restart.done_bytes));
}

void SystemCallRestart::end(const Restart& restart, Thread& thread, Registers& registers, int64_t result) {
  registers[x86::rax] = result;
  latest_completion_ = {count_sleeps(thread), result, restart.call.arguments()};
  thread.stop_at_system_calls(false);
  restart_.reset();
}

void SystemCallRestart::leave_to_kernel(Thread& thread, const AddressSpace& space) {
  if (!restart_) return;
  Registers registers = thread.registers();
  const uint64_t left_ns = restart_->deadline_ns - std::min(restart_->deadline_ns, monotonic_ns());
  if (!restart_->call.shorten_timeout(registers, space, left_ns)) return;
  end(*restart_, thread, registers, restart_->code);
  thread.set_registers(registers);
}

}  // namespace weft::itrace
