// The half of Call that records what the thread did before a stop. call_resume.cpp has the half that resumes
// it.

#include "itrace/call.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace weft::itrace {

using End = TracedCall::End;
using Kind = x86::Instruction::Kind;

Call::Call(TracerContext& context, Process& process, Thread& thread, std::unique_ptr<CallRecord> record)
    : context_(context),
      process_(process),
      thread_(thread),
      record_(std::move(record)),
      registers_(thread.registers()),
      end_detector_(record_->end_detector),
      mask_(thread),
      log_(record_->log) {
  process_.ignored_signals().begin_call(thread_);
}

Call::~Call() {
  process_.ignored_signals().end_call();
  process_.release_translator(translator_);
}

void Call::prepare_thread() {
  thread_.set_breakpoints({});
  if (context_.options.engine == Engine::translate) translator_ = process_.acquire_translator(thread_);
  if (translator_ != nullptr) translator_->begin_call(end_detector_.return_address());
}

void Call::start() {
  prepare_thread();
  if (context_.options.records_registers) log_.add_registers(thread_.register_slots(registers_));
  advance();
}

void Call::unpark(const x86::Goroutine& goroutine) {
  prepare_thread();
  record_->description.tid = thread_.tid();
  log_.writer().move_to_thread(thread_.tid());
  log_.writer().pass(monotonic_ns() - record_->parked_ns);
  log_.writer().add_time(monotonic_ns());
  mask_.block_program_signals();
  gap_exits_ = {goroutine.resume_address(process_.space())};
  run_to(gap_exits_, State::unparking);
}

void Call::flush() {
  // What a system call writes must be in the same frame as its instruction.
  if (!kernel_writes_ && !context_.options.last_instructions) log_.writer().flush();
}

void Call::count_untraced_time() {
  if (untraced_since_ns_ != 0) log_.writer().pass(monotonic_ns() - std::exchange(untraced_since_ns_, 0));
}

void Call::handle(Stop stop) {
  count_untraced_time();
  fatal_signal_ = 0;
  registers_ = thread_.registers();
  if (state_ == State::stepping && is_in_probe(stop)) return resume(State::stepping, Thread::Until::step);
  // A step through a uretprobe's trampoline belongs to the return that led there, so that transfer is kept.
  if (!is_passing_probe_) transfer_ = x86::Transfer::direct;
  needs_step_ = needs_pause_ = false;
  bool has_signal = stop.kind == Stop::Kind::signal;
  if (state_ == State::translated) {
    has_signal = account_for_translation(stop);
  } else if (state_ == State::stepping || state_ == State::repeating) {
    // A rep instruction is stepped only if a probe has hidden it.
    if (stop.is_step() && instruction_.is_repeated && registers_.ip() == instruction_.address &&
        !had_trap_flag_) {
      return run_to({instruction_.end()}, State::repeating);
    }
    has_signal = account_for_step(stop);
  } else if (state_ == State::in_gap) {
    if (is_still_in_gap(stop)) return;
  } else if (state_ == State::unparking) {
    if (is_still_in_gap(stop)) return;
    transfer_ = x86::Transfer::switched_by_jump;
  } else if (stop.kind == Stop::Kind::system_call && state_ != State::in_system_call) {
    enter_system_call();
    if (!find_end()) return resume(State::in_system_call, Thread::Until::system_call);
    kernel_writes_.reset();
  } else if (stop.kind == Stop::Kind::system_call) {
    leave_system_call();
  }
  thread_.set_breakpoints({});
  record_kernel_writes(stop);
  if (context_.options.records_registers) log_.add_registers(thread_.register_slots(registers_));

  if (const std::optional<End> end = find_end()) {
    undelivered_signal_ = has_signal ? stop.signal.si_signo : 0;
    store_registers();
    mask_.apply_program_mask();
    return finish(*end);
  }
  has_signal ? deliver(stop) : needs_pause_ ? pause() : advance();
}

bool Call::account_for_translation(Stop& stop) {
  const x86::Translator::CacheExit cache_exit = translator_->leave(registers_, stop);
  are_registers_changed_ = true;
  transfer_ = cache_exit.transfer;
  needs_step_ = cache_exit.needs_step;
  if (cache_exit.is_log_full || context_.options.records_memory || context_.options.records_times)
    unwritten_stop_ns_ = monotonic_ns();
  // A full log is written later, once the thread is running again and filling the other log.
  if (!cache_exit.is_log_full || context_.options.max_instructions != UINT64_MAX) write_translated_path();
  if (cache_exit.before_repeating && instructions() < context_.options.max_instructions) {
    fetch();
    x86::StepAccesses(x86::find_memory_use(instruction_, false), *cache_exit.before_repeating,
                      process_.space(), {})
        .add_partial_to(loose_accesses_, registers_);
  }
  if (stop.kind != Stop::Kind::signal || cache_exit.is_own_signal) return false;
  thread_.set_signal_info(stop.signal);
  return true;
}

void Call::write_translated_path() {
  if (translator_ == nullptr) return;
  if (!translator_->write_path(log_.writer())) {
    context_.warn("the program has overwritten the translator's memory, so the trace ends there");
    log_.writer().add_gap(replay::GapReason::damaged, log_.place(0));
    request_end();
    thread_.interrupt();
  }
  if (unwritten_stop_ns_ != 0) log_.writer().add_time(std::exchange(unwritten_stop_ns_, 0));
}

/// The kernel reports a step over a uprobe with other signal codes. This turns `stop` into an ordinary step,
/// and returns whether the thread is still in the kernel's uprobe trampoline.
bool Call::is_in_probe(Stop& stop) {
  const bool has_moved = registers_.ip() != instruction_.address;
  const bool is_trap = instruction_.kind == Kind::special && !probed_;
  if (stop.is_step_through_probe() && !is_trap && (has_moved || probed_)) stop = Stop::step();
  if (is_passing_probe_ && stop.kind == Stop::Kind::breakpoint) stop = Stop::step();
  if (!stop.is_step()) return false;
  const bool has_called_probe = probed_ && instruction_.kind == Kind::call;
  if ((is_passing_probe_ || has_called_probe) && process_.space().is_probe_code(registers_.ip())) return true;
  if (probed_) instruction_ = *probed_;
  return false;
}

bool Call::account_for_step(const Stop& stop) {
  const bool was_passing_probe = std::exchange(is_passing_probe_, false);
  if (delivered_signal_ != 0 && stop.is_handler_entry()) {
    kernel_writes_.reset();
    log_.writer().enter_handler(std::exchange(delivered_signal_, 0), log_.place(instruction_.address));
    log_.writer().add_time(monotonic_ns());
    mask_.reload();
    if (!had_trap_flag_) x86::clear_saved_trap_flag(registers_, process_.space());
    if (context_.options.records_memory) x86::add_signal_frame(loose_accesses_, registers_, process_.space());
    write_loose_accesses();
    end_detector_.note_alternate_stack(x86::alternate_stack(registers_, process_.space()));
    return false;
  }
  delivered_signal_ = 0;
  if (was_passing_probe) return stop.is_step() ? had_trap_flag_ : stop.kind == Stop::Kind::signal;
  // The instruction may have run even if this stop is not a step: int3 raises its signal afterwards, and a
  // rep instruction ends at a breakpoint.
  if (stop.is_step() || registers_.ip() == instruction_.end()) {
    record_step();
  } else if (step_accesses_) {
    step_accesses_->add_partial_to(loose_accesses_, registers_);
  }
  if (stop.is_step()) return had_trap_flag_;
  // When popf is about to be stepped, the kernel starts to treat the tracer's trap flag as the program's.
  // Clear it, since popf did not run.
  if (instruction_.kind == Kind::pop_flags && !had_trap_flag_) {
    registers_.raw.eflags &= ~x86::trap_flag;
    are_registers_changed_ = true;
  }
  return stop.kind == Stop::Kind::signal;
}

void Call::record_step() {
  if (instruction_.kind == Kind::unknown) {
    // The decoder does not know this instruction, but the step shows its length.
    const uint64_t length = registers_.ip() - instruction_.address;
    if (length == 0) return;
    if (length > instruction_.length)
      return log_.writer().add_gap(replay::GapReason::unreadable, log_.place(instruction_.address));
    instruction_.length = static_cast<uint8_t>(length);
  }
  transfer_ = log_.add(instruction_, function_, registers_.is_32_bit());
  std::swap(log_.accesses(), loose_accesses_);
  if (instruction_.pushes_flags && !had_trap_flag_) {
    const uint64_t flags = process_.space().read_word(registers_.sp(), 2);
    process_.space().write_word(registers_.sp(), 2, flags & ~x86::trap_flag);
  }
  if (step_accesses_) step_accesses_->add_to(log_.accesses(), registers_);
  // After popf, the kernel would mistake the next step's trap flag for the program's. An extra stop resets
  // that.
  needs_pause_ = instruction_.kind == Kind::pop_flags;
}

bool Call::is_still_in_gap(const Stop& stop) {
  if (is_end_requested_ || std::ranges::count(gap_exits_, registers_.ip()) != 0) return false;
  const int signal = stop.signal.si_signo;
  if (signal != 0 && disposition_of(thread_, signal) == Disposition::handled) return false;
  if (process_.ignored_signals().discards(thread_, stop)) return false;
  resume(state_, Thread::Until::signal, signal);
  return true;
}

void Call::record_kernel_writes(const Stop& stop) {
  // The result can also come at a later stop, if SystemCallRestart ends the call there.
  // EINTR is final only at such a later stop.
  const bool is_exit = stop.kind == Stop::Kind::system_call;
  const bool has_result = !x86::will_restart(registers_) && !(is_exit && x86::was_interrupted(registers_));
  if (!kernel_writes_ || (!has_result && !is_exit)) return;
  kernel_writes_->add_to(log_.accesses(), registers_);
  log_.writer();
  if (has_result) kernel_writes_.reset();
}

void Call::record_unmapping(uint64_t result) {
  if (const auto gone = system_call_.unmapped(result); gone && context_.options.records_memory)
    log_.writer().add_unmapped(gone->begin, gone->end, system_call_.has_moved_pages(result) ? result : 0);
}

void Call::write_loose_accesses() {
  log_.writer().add_accesses(loose_accesses_.view(), 0);
  loose_accesses_.clear();
}

void Call::record_fault(const Stop& stop, bool is_fatal) {
  const siginfo_t& signal = stop.signal;
  Fault fault = {.signal = signal.si_signo,
                 .code = signal.si_code,
                 .address = stop.is_fault() ? reinterpret_cast<uint64_t>(signal.si_addr) : 0,
                 .is_fatal = is_fatal};
  for (unsigned number = 0; number < x86::register_count; ++number)
    fault.registers[number] = registers_[static_cast<x86::Register>(number)];
  fault.registers.back() = registers_.raw.eflags & ~(x86::trap_flag | x86::resume_flag);
  replay::Block place = log_.place(registers_.ip());
  // A trap is reported after its instruction.
  if (stop.is_fault() && signal.si_signo != SIGTRAP && signal.si_signo != SIGSYS &&
      process_.space().code_at(registers_.ip()) != nullptr) {
    fetch();
    place.is_32_bit = registers_.is_32_bit();
    if (instruction_.length != 0) place.append(instruction_.bytes());
  }
  if (is_fatal && !place.lengths.empty()) {
    log_.writer().add_run(context_.log.extend(replay::empty_run, place));
    std::swap(log_.accesses(), loose_accesses_);
  }
  write_loose_accesses();
  log_.writer().add_fault(fault, place);
  if (is_fatal) fatal_signal_ = signal.si_signo;
}

void Call::enter_system_call() {
  if (state_ == State::entering_system_call) {
    log_.add(instruction_, function_, registers_.is_32_bit());
    log_.writer().add_time(monotonic_ns());
  }
  const bool is_compat = registers_.is_32_bit() || (state_ == State::entering_system_call &&
                                                    instruction_.kind == Kind::compat_system_call);
  system_call_ = {registers_, is_compat};
  if (context_.options.records_memory) kernel_writes_.emplace(registers_, is_compat, process_.space());
  mask_.apply_program_mask();
}

void Call::leave_system_call() {
  mask_.reload();
  log_.writer().add_time(monotonic_ns());
  if (system_call_.returns_from_handler()) {
    log_.writer().leave_handler(registers_.ip(),
                                process_.space().read_word(registers_.sp(), registers_.word_bytes()));
    mask_.note_handler_return(instructions());
  }
  process_.ignored_signals().reload(thread_, system_call_.changed_signal());
  const uint64_t result = registers_[x86::rax];
  record_unmapping(result);
  const Range remapped = system_call_.remapped(result);
  if (system_call_.may_map_code() || process_.space().has_code_in(remapped)) {
    process_.invalidate(remapped);
    try {
      process_.locate(nullptr);
    } catch (const Error& error) {
      context_.warn(error.what());
    }
  }
  // An interrupted call such as ppoll may still have its temporary signal mask in place. Restarting the call
  // or changing the mask is safe only at the next stop.
  needs_pause_ = x86::was_interrupted(registers_);
}

std::optional<End> Call::find_end() {
  if (has_end_detector()) {
    // A return to where no code is does not end the call, since it is about to crash there.
    const auto end = end_detector_.check(registers_, transfer_);
    if (end && !log_.is_over_limit() && process_.space().code_at(registers_.ip()) != nullptr) return end;
  }
  if (const auto* stop_point = process_.stop_points().find(registers_.ip())) {
    write_translated_path();
    if (stop_point->ends_call && instructions() != 0 && !log_.is_over_limit()) return End::reached;
    if (stop_point->ends_goroutine && end_detector_.goroutine() && !log_.is_over_limit()) return End::exited;
  }
  if (instructions() >= context_.options.max_instructions) return End::limited;
  return is_end_requested_ ? std::optional(End::interrupted) : std::nullopt;
}

void Call::abandon(End end, bool has_registers) {
  if (state_ == State::translated && has_registers) {
    Stop stop = {Stop::Kind::interruption};
    registers_ = thread_.registers();
    translator_->leave(registers_, stop);
  }
  count_untraced_time();
  // Another thread can fault in the unmapped pages, and so kill this one before its system call returns.
  if (state_ == State::in_system_call) record_unmapping(0);
  if (end == End::exited) record_->description.signal = fatal_signal_;
  finish(record_->description.signal != 0 ? End::crashed : end);
}

void Call::finish(End end) {
  write_translated_path();
  write_loose_accesses();
  state_ = State::ended;
  record_->finish(end);
}

}  // namespace weft::itrace
