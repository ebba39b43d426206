// What each stop of a traced thread leads to.

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.hpp"
#include "base/proc.hpp"
#include "itrace/tracer.hpp"

namespace weft::itrace {
namespace {

using End = TracedCall::End;

}  // namespace

template <class Action>
void Tracer::try_to(Action action) {
  try {
    action();
  } catch (const Error& error) {
    fail(error);
  }
}

void Tracer::handle_stop(Tracee& tracee, int status) {
  Thread& thread = tracee.thread;
  if (tracee.process) tracee.process->space().look_through(thread.tid());
  switch (status >> 16) {
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK: {
      // The child's own first stop may have come before this, and it may have been released since.
      const auto child = static_cast<pid_t>(thread.event_message());
      if (TaskStatus(child).tracer().tid() == static_cast<uint32_t>(::gettid())) adopt(child);
      // Any stop uses up a request to stop.
      if (is_stopping_ || !tracee.call) thread.interrupt();
      return thread.resume_as_before();
    }
    case PTRACE_EVENT_EXEC:
      return handle_exec(thread.tid());
    case PTRACE_EVENT_EXIT:
      if (tracee.call) {
        tracee.call->abandon(End::exited, true);
        end_call(tracee);
      }
      thread.detach();
      tracees_.erase(thread.tid());
      return;
    case PTRACE_EVENT_STOP:
      if (WSTOPSIG(status) != SIGTRAP && !is_stopping_) return thread.listen();
      // A trap that was raised for the tracer comes first, or it would be left behind for the program.
      if (thread.has_unreported_fault()) return thread.resume_as_before();
      // SIGCONT discards a quiet breakpoint's signal, and causes this stop.
      return dispatch(tracee,
                      {thread.has_hit_breakpoint() ? Stop::Kind::breakpoint : Stop::Kind::interruption});
    default:
      if (WSTOPSIG(status) == system_call_signal) return dispatch(tracee, {Stop::Kind::system_call});
      return handle_signal(tracee);
  }
}

void Tracer::handle_signal(Tracee& tracee) {
  Thread& thread = tracee.thread;
  const Stop stop = {Stop::Kind::signal, thread.signal_info()};
  if (stop.is_ptrace_breakpoint() && !tracee.call) mend_mask_after_breakpoint(thread);
  if (stop.is_quiet_breakpoint() || stop.is_ptrace_breakpoint())
    return dispatch(tracee, {Stop::Kind::breakpoint});
  // Another signal can overtake a quiet breakpoint's, and its handler would take the thread away.
  if (stop.signal.si_signo != SIGSTOP && thread.has_hit_breakpoint())
    return thread.postpone(stop.signal.si_signo);
  dispatch(tracee, stop);
}

void Tracer::handle_exec(pid_t tid) {
  // A thread that is not the first takes the first one's id.
  for (const pid_t former : {static_cast<pid_t>(Thread(tid).event_message()), tid}) {
    const auto found = tracees_.find(former);
    if (found == tracees_.end()) continue;
    if (found->second.call) {
      found->second.call->abandon(End::replaced, false);
      end_call(found->second);
    }
    tracees_.erase(found);
  }
  Tracee& tracee = tracees_.try_emplace(tid, tid).first->second;
  tracee.process = std::make_shared<Process>(shared_, tid, tid, true);
  if (!is_stopping_) try_to([&] { tracee.process->locate(nullptr); });
  tracee.process->take_breakpoint_change();
  let_run(tracee, 0, false);
}

void Tracer::handle_end(pid_t tid, int status) {
  if (tid == first_pid_) exit_status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  const auto found = tracees_.find(tid);
  if (found == tracees_.end()) return;
  if (found->second.call) {
    found->second.call->abandon(End::exited, false);
    end_call(found->second);
  }
  tracees_.erase(found);
}

void Tracer::dispatch(Tracee& tracee, const Stop& stop) {
  Thread& thread = tracee.thread;
  const std::shared_ptr<Process> process = tracee.process;
  thread.end_postponement();
  if (stop.kind == Stop::Kind::breakpoint) thread.forget_hits();
  int signal = stop.signal.si_signo;
  if (tracee.call) {
    try_to([&] { tracee.call->handle(stop); });
  } else if (stop.kind == Stop::Kind::breakpoint && process) {
    try_to([&] {
      if (!is_stopping_ && process->handle_breakpoint(thread, thread.registers().ip())) begin_call(tracee);
    });
  } else {
    if (Registers registers = thread.registers(); x86::restart_if_disturbed(registers))
      thread.set_registers(registers);
    if (process && !process->has_located() && !is_stopping_ && signal == 0) {
      try_to([&] { process->locate(&thread); });
      has_searched_ = true;
    }
  }

  // The others get their new breakpoints before this thread can hand them the new code.
  if (process && process->take_breakpoint_change()) {
    for (const auto& [tid, other] : tracees_) {
      if (other.process == process && !other.call && &other != &tracee) other.thread.interrupt();
    }
  }
  if (tracee.call) {
    if (!tracee.call->has_ended()) return;
    signal = tracee.call->undelivered_signal();
    end_call(tracee);
  }
  if (process && process->ignored_signals().discards(thread, stop)) signal = 0;
  let_run(tracee, signal, stop.kind == Stop::Kind::interruption);
}

void Tracer::begin_call(Tracee& tracee) {
  if (outcome_.calls == shared_.options.calls || ++outcome_.entries <= shared_.options.skipped_calls) return;
  AddressSpace& space = tracee.process->space();
  space.refresh();
  const std::string name =
      shared_.log.code().functions[space.function_at(tracee.thread.registers().ip())].name;
  const TracedCall description = {.number = static_cast<uint32_t>(outcome_.calls + 1),
                                  .function = name.empty() ? shared_.function.text() : name,
                                  .pid = tracee.process->pid(),
                                  .tid = tracee.thread.tid(),
                                  .begin_ns = static_cast<int64_t>(monotonic_ns())};
  tracee.call = std::make_unique<Call>(shared_, *tracee.process, tracee.thread, description);
  ++outcome_.calls;
  ++active_calls_;
  try_to([&] { events_->begin(description); });
  if (is_stopping_) tracee.call->request_end();
  tracee.call->start();
}

void Tracer::end_call(Tracee& tracee) {
  const TracedCall description = tracee.call->description();
  tracee.call.reset();
  outcome_.instructions += description.instructions;
  ++outcome_.ends[description.end];
  if (!failure_) try_to([&] { events_->end(description); });
  if (--active_calls_ == 0 && outcome_.calls == shared_.options.calls) stop();
}

void Tracer::let_run(Tracee& tracee, int signal, bool is_interrupted) {
  Thread& thread = tracee.thread;
  const bool owes_signals = tracee.process && tracee.process->ignored_signals().are_owed();
  // Only an interruption finds the thread with nothing under way in the kernel.
  if ((is_stopping_ || owes_signals) && !is_interrupted) return thread.resume_briefly(signal);
  if (owes_signals) tracee.process->ignored_signals().restore(thread, tracee.process->space());
  if (!is_stopping_ && tracee.process) {
    try_to(
        [&] { thread.set_breakpoints(tracee.process->breakpoints(outcome_.calls < shared_.options.calls)); });
  }
  if (!is_stopping_) return thread.resume(Thread::Until::signal, signal);
  is_interrupted ? release(tracee) : thread.resume_briefly(signal);
}

void Tracer::release(Tracee& tracee) {
  Thread& thread = tracee.thread;
  thread.set_breakpoints({});
  if (tracee.process) tracee.process->remove_translators(thread);
  thread.detach();
  tracees_.erase(thread.tid());
}

}  // namespace weft::itrace
