// The handling of each kind of ptrace stop.

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.hpp"
#include "base/proc.hpp"
#include "itrace/tracer.hpp"

namespace weft::itrace {
namespace {

using End = TracedCall::End;

}  // namespace

void Tracer::handle_stop(Tracee& tracee, int status) {
  Thread& thread = tracee.thread;
  thread.note_stop();
  stopped_ = &tracee;
  tracee.is_native = tracee.is_in_group_stop = false;
  if (tracee.process) tracee.process->space().set_proc_thread(thread.tid());
  switch (status >> 16) {
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK: {
      // The child's first stop may have been handled already, and the child may even have been detached.
      const auto child = static_cast<pid_t>(thread.event_message());
      if (TaskStatus(child).tracer().tid() == static_cast<uint32_t>(::gettid())) find_or_add(child);
      // This stop has cancelled any PTRACE_INTERRUPT that was pending, so send it again.
      if (is_stopping_ || !tracee.call) thread.interrupt();
      return thread.resume_as_before();
    }
    case PTRACE_EVENT_EXEC:
      return handle_exec(thread.tid());
    case PTRACE_EVENT_EXIT:
      return remove(thread.tid(), End::exited, true);
    case PTRACE_EVENT_STOP:
      tracee.is_in_group_stop = WSTOPSIG(status) != SIGTRAP;
      if (tracee.is_in_group_stop && tracee.process)
        tracee.restart.handle_group_stop(thread, tracee.process->space());
      if (tracee.is_in_group_stop && !is_stopping_) return thread.listen();
      protect_sigcont(tracee);
      // Let a pending trap of the tracer's be reported first. After a detach, it would reach the program.
      if (thread.has_unreported_fault()) return thread.resume_as_before();
      // A SIGCONT causes this stop too, and may have discarded the SIGSTOP of a perf breakpoint that was hit.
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
  // Ask the debug status register. If the program had a blocked SIGTRAP pending, the stop has that signal's
  // siginfo and not the breakpoint's.
  if (stop.signal.si_signo == SIGTRAP && thread.take_ptrace_breakpoint_hit()) {
    if (!tracee.call) tracee.process->trap_action().restore(thread, !stop.is_ptrace_breakpoint());
    return dispatch(tracee, {Stop::Kind::breakpoint});
  }
  if (stop.is_perf_breakpoint() || stop.is_ptrace_breakpoint())
    return dispatch(tracee, {Stop::Kind::breakpoint});
  // Another signal can be reported before a perf breakpoint's SIGSTOP. Its handler would move the thread away
  // from the breakpoint, so it has to wait.
  if (stop.signal.si_signo != SIGSTOP && thread.has_hit_breakpoint())
    return thread.requeue_signal(stop.signal.si_signo);
  dispatch(tracee, stop);
}

void Tracer::handle_exec(pid_t tid) {
  // A thread that calls exec takes the main thread's id, so both ids are removed.
  for (const pid_t former : {static_cast<pid_t>(Thread(tid).event_message()), tid}) {
    remove(former, End::replaced);
  }
  Tracee& tracee = tracees_.try_emplace(tid, tid).first->second;
  stopped_ = &tracee;
  tracee.process = std::make_shared<Process>(context_, tid, tid, true);
  protect_sigcont(tracee);
  if (!is_stopping_) try_to([&] { tracee.process->locate(nullptr); });
  tracee.process->take_breakpoint_change();
  resume_natively(tracee, 0, false);
}

/// Removes a thread that has exited, is exiting or is being detached. `has_registers` says that it is
/// stopped; it is then detached here.
void Tracer::remove(pid_t tid, End end, bool has_registers) {
  const auto found = tracees_.find(tid);
  if (found == tracees_.end()) return;
  if (found->second.call) found->second.call->abandon(end, has_registers);
  // Remove it from the list first. Ending the last call makes stop() choose a thread to clean up, and that
  // must not be this one.
  const auto removed = tracees_.extract(found);
  Tracee& tracee = removed.mapped();
  if (tracee.call) take_call_from(tracee);
  if (tracee.process.use_count() == 1) end_parked_calls(*tracee.process, end);
  held_.write_thread(tid);
  if (has_registers) tracee.thread.detach();
}

void Tracer::dispatch(Tracee& tracee, const Stop& stop) {
  Thread& thread = tracee.thread;
  Process* const process = tracee.process.get();
  const bool is_interrupted = stop.kind == Stop::Kind::interruption;
  thread.unblock_requeued();
  if (stop.kind == Stop::Kind::breakpoint) thread.clear_hits();
  if (process != nullptr) tracee.restart.handle(thread, process->space(), stop);
  int signal = stop.signal.si_signo;
  if (tracee.call) {
    try_to([&] { tracee.call->handle(stop); });
  } else if (stop.kind == Stop::Kind::breakpoint && process != nullptr) {
    if (!is_stopping_) try_to([&] { handle_breakpoint(tracee); });
  } else if (stop.kind != Stop::Kind::system_call) {
    Registers registers = thread.registers();
    const bool is_asynchronous = signal != 0 && !stop.is_fault() && process != nullptr;
    if (is_asynchronous && uncount_skipped_entry(*process, registers)) thread.set_registers(registers);
    if (process != nullptr && !process->has_located() && !is_stopping_ && is_interrupted) {
      try_to([&] { process->locate(&thread); });
      has_searched_ = true;
    }
    if (is_interrupted && wants_thread(tracee)) try_to([&] { begin_thread(tracee); });
  }

  if (tracee.call && (tracee.call->has_ended() || tracee.call->is_parked())) {
    signal = tracee.call->undelivered_signal();
    take_call_from(tracee);
  }
  update_siblings(tracee);
  if (tracee.call) return;
  if (process != nullptr && process->ignored_signals().discards(thread, stop)) signal = 0;
  // Under SA_RESETHAND, delivering SIGTRAP changes its action.
  if (process != nullptr && signal == SIGTRAP) process->trap_action().invalidate();
  resume_natively(tracee, signal, is_interrupted);
}

void Tracer::handle_breakpoint(Tracee& tracee) {
  Process& process = *tracee.process;
  const Registers registers = tracee.thread.registers();
  if (std::unique_ptr<CallRecord> record = process.unpark(registers)) {
    tracee.call = std::make_unique<Call>(context_, process, tracee.thread, std::move(record));
    tracee.call->unpark(x86::Goroutine::being_resumed(registers));
  } else if (const auto entry = process.handle_breakpoint(tracee.thread, registers.ip())) {
    begin_call(tracee, *entry);
  }
}

void Tracer::begin_call(Tracee& tracee, uint64_t entry) {
  if (!wants_calls()) return;
  Process& process = *tracee.process;
  if (++outcome_.entries == context_.options.skipped_calls) process.end_skipping();
  if (outcome_.entries <= context_.options.skipped_calls) return;
  AddressSpace& space = process.space();
  space.refresh();
  Registers registers = tracee.thread.registers();
  if (registers.ip() != entry) {
    // The thread hit the breakpoint that --skip had after Go's stack check. That check can safely run again.
    registers.set_ip(entry);
    tracee.thread.set_registers(registers);
  }
  const std::string name = context_.log.code().functions[space.function_at(registers.ip())].name;
  start_call(tracee, name.empty() ? context_.options.function : name,
             CallEndDetector(registers, space, x86::Goroutine::running(registers, space)));
}

void Tracer::begin_thread(Tracee& tracee) {
  AddressSpace& space = tracee.process->space();
  space.refresh();
  start_call(tracee, {}, CallEndDetector(tracee.thread.registers(), space, std::nullopt));
}

void Tracer::start_call(Tracee& tracee, const std::string& function, const CallEndDetector& end_detector) {
  Process& process = *tracee.process;
  const Options& options = context_.options;
  const TracedCall description = {.number = static_cast<uint32_t>(outcome_.calls + 1),
                                  .function = function,
                                  .pid = process.pid(),
                                  .tid = tracee.thread.tid(),
                                  .begin_ns = static_cast<int64_t>(monotonic_ns()),
                                  .is_whole_thread = options.follows_threads(),
                                  .has_memory = options.records_memory,
                                  .has_times = options.records_times};
  if (!process.has_translators()) {
    for (const auto& [tid, other] : tracees_) {
      if (other.process) process.step_if_sharing_with(*other.process);
    }
  }
  tracee.has_begun_call = true;
  tracee.call = std::make_unique<Call>(
      context_, process, tracee.thread,
      std::make_unique<CallRecord>(description, end_detector, context_.log, process.space(), options));
  ++outcome_.calls;
  ++active_calls_;
  try_to([&] { events_->begin(description); });
  if (is_stopping_) tracee.call->request_end();
  tracee.call->start();
}

/// For a signal that arrives just as a skipped call leaves its breakpoint. The CPU's resume flag keeps the
/// thread from hitting that breakpoint again, but Go's handler drops the flag if it preempts the goroutine.
/// So this clears the flag and takes the count back: the call is then counted once, after the handler.
/// Returns whether it changed `registers`.
bool Tracer::uncount_skipped_entry(const Process& process, Registers& registers) {
  if ((registers.raw.eflags & x86::resume_flag) == 0 || outcome_.entries == 0 || !wants_calls() ||
      !process.counts_go_calls_at(registers.ip())) {
    return false;
  }
  registers.raw.eflags &= ~x86::resume_flag;
  --outcome_.entries;
  return true;
}

/// Takes a call that has ended or is parked off its thread.
void Tracer::take_call_from(Tracee& tracee) {
  const bool is_parked = tracee.call->is_parked();
  std::unique_ptr<CallRecord> record = tracee.call->take_record();
  tracee.call.reset();
  tracee.process->trap_action().invalidate();
  const std::optional<x86::Goroutine> goroutine = record->end_detector.goroutine();
  is_parked&& goroutine ? tracee.process->park(*goroutine, std::move(record)) : end_call(*record);
}

void Tracer::end_call(CallRecord& record) {
  const End end = record.description.end;
  if (end == End::crashed && !outcome_.first_crash) outcome_.first_crash = record.description;
  held_.add(record.description, std::move(record.log.writer()));
  outcome_.instructions += record.description.instructions;
  ++outcome_.ends[end];
  if (!failure_) try_to([&] { events_->end(record.description); });
  const bool is_enough = context_.options.follows_threads() && (end == End::limited || end == End::reached);
  if (--active_calls_ == 0 && (!wants_calls() || is_enough)) stop();
}

void Tracer::end_parked_calls(Process& process, End end) {
  for (const std::unique_ptr<CallRecord>& record : process.take_parked_calls()) {
    record->finish(end);
    end_call(*record);
  }
}

void Tracer::resume_natively(Tracee& tracee, int signal, bool is_interrupted) {
  Thread& thread = tracee.thread;
  if (is_stopping_ && tracee.restart.is_under_way() && tracee.is_kept_for_restart) {
    tracee.is_native = true;
    return tracee.is_in_group_stop ? thread.listen() : thread.resume(Thread::Until::signal, signal);
  }
  const bool must_restore_signals = tracee.process && tracee.process->ignored_signals().needs_restore();
  // Detaching and RemoteCalls, which a new translator makes, need a PTRACE_INTERRUPT stop, where no signal or
  // system call is half done.
  if ((is_stopping_ || must_restore_signals || wants_thread(tracee)) && !is_interrupted)
    return thread.resume_briefly(signal);
  if (must_restore_signals) tracee.process->ignored_signals().restore(thread, tracee.process->space());
  bool is_ready = true;
  if (!is_stopping_ && tracee.process) try_to([&] { is_ready = set_breakpoints(tracee, is_interrupted); });
  if (is_stopping_ && is_interrupted) return release(tracee);
  is_ready && !is_stopping_ ? thread.resume(Thread::Until::signal, signal) : thread.resume_briefly(signal);
}

/// Sets the process's breakpoints in a stopped thread. Returns false if a PTRACE_INTERRUPT stop is needed
/// first, to read the action of SIGTRAP.
bool Tracer::set_breakpoints(Tracee& tracee, bool is_interrupted) {
  Thread& thread = tracee.thread;
  Process& process = *tracee.process;
  thread.set_breakpoints(process.breakpoints(wants_calls()));
  if (!thread.has_ptrace_breakpoints()) return true;
  process.watch_trap_action();
  thread.set_breakpoints(process.breakpoints(wants_calls()));
  update_siblings(tracee);
  if (!process.trap_action().is_known() && is_interrupted) process.trap_action().read(thread);
  return process.trap_action().is_known();
}

void Tracer::release(Tracee& tracee) {
  Thread& thread = tracee.thread;
  thread.set_breakpoints({});
  if (tracee.process) {
    tracee.process->remove_translators(thread);
    tracee.restart.leave_to_kernel(thread, tracee.process->space());
  }
  if (!tracee.restart.is_under_way()) return remove(thread.tid(), End::interrupted, true);
  tracee.is_kept_for_restart = true;
  resume_natively(tracee, 0, true);
}

}  // namespace weft::itrace
