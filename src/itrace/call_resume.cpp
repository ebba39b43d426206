// The half of Call that resumes the thread, once its registers are as they would be natively.

#include "base/clock.hpp"
#include "itrace/call.hpp"
#include "itrace/x86/probe_site.hpp"

namespace weft::itrace {
namespace {

using Kind = x86::Instruction::Kind;
using Until = Thread::Until;

/// When a timer's signals come faster than they can be traced, they are blocked until the thread has run this
/// many instructions.
constexpr uint64_t stepped_instruction_budget = 500;
constexpr uint64_t translated_instruction_budget = 100'000;
/// The vDSO retries its reading of the clock if a timer tick came meanwhile. Single-stepping is so slow that
/// it could retry for ever.
constexpr unsigned max_vdso_clock_readings = 3;

constexpr SignalSet crashing_signals = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                                       signal_bit(SIGFPE) | signal_bit(SIGTRAP) | signal_bit(SIGSYS) |
                                       signal_bit(SIGABRT);

}  // namespace

uint64_t Call::instruction_budget() const {
  return translator_ != nullptr ? translated_instruction_budget : stepped_instruction_budget;
}

void Call::store_registers() {
  if (std::exchange(are_registers_changed_, false)) thread_.set_registers(registers_);
}

void Call::resume(State state, Until until, int signal) {
  store_registers();
  state_ = state;
  if (context_.options.records_times && (state == State::in_system_call || state == State::in_gap))
    untraced_since_ns_ = monotonic_ns();
  thread_.resume(until, signal);
}

void Call::pause(int signal) {
  store_registers();
  state_ = State::pausing;
  thread_.resume_briefly(signal);
}

void Call::run_to(const std::vector<uint64_t>& addresses, State state) {
  std::vector<Breakpoint> breakpoints;
  breakpoints.reserve(addresses.size());
  for (const uint64_t address : addresses) breakpoints.push_back({address});
  thread_.set_breakpoints(breakpoints);
  resume(state, Until::signal);
}

void Call::advance() {
  if (x86::will_restart(registers_)) return resume(State::restarting_system_call, Until::system_call);
  const bool is_deferring = mask_.defer_until(instructions(), instruction_budget());
  mask_.apply_tracer_mask();
  if (translator_ != nullptr && !needs_step_ && !registers_.has_trap_flag()) {
    log_.writer();
    translator_->watch_stack(has_end_detector() ? end_detector_.watched() : Range{});
    // System calls must stop for the tracer while signals are deferred or instructions are limited. Otherwise
    // the thread could sleep in one with its signals still blocked, or with the limit already passed.
    translator_->allow_system_calls(!is_deferring && context_.options.max_instructions == UINT64_MAX);
    if (translator_->enter(registers_, transfer_)) {
      are_registers_changed_ = true;
      resume(State::translated, Until::signal);
      return write_translated_path();
    }
  }
  write_translated_path();
  fetch();
  process_.stop_points().notice(instruction_, registers_);
  const StopPoints::StopPoint* const stop_point = process_.stop_points().find(registers_.ip());
  if (stop_point != nullptr && handle_stop_point(*stop_point)) return;
  if (translator_ != nullptr || !skip_clock_loop()) step();
}

void Call::fetch() {
  uint8_t buffer[x86::max_instruction_bytes];
  instruction_ =
      x86::decode(process_.space().read(registers_.ip(), buffer), registers_.ip(), registers_.is_32_bit());
  probed_.reset();
  if (x86::may_be_probe(instruction_, process_.space())) {
    const std::span<const uint8_t> original = process_.space().original_code(registers_.ip());
    if (!original.empty()) probed_ = x86::decode(original, registers_.ip(), registers_.is_32_bit());
  }
  is_passing_probe_ = process_.space().is_probe_code(registers_.ip());
  function_ = process_.space().function_at(registers_.ip());
  had_trap_flag_ = registers_.has_trap_flag();
  step_accesses_.reset();
}

void Call::step() {
  // Before Linux 6.11 a uretprobe's trampoline is an int3, and a step over it would also run the instruction
  // at the return address. A breakpoint there prevents that.
  if (is_passing_probe_) {
    thread_.set_breakpoints({{log_.writer().return_address().value_or(end_detector_.return_address())}});
    return resume(State::stepping, Until::step);
  }
  // System calls use PTRACE_SYSCALL. A single step would leak the trap flag into r11, and would raise SIGTRAP
  // even if the call had just blocked it.
  if (instruction_.kind == Kind::system_call || instruction_.kind == Kind::compat_system_call) {
    store_registers();
    process_.ignored_signals().restore(thread_, process_.space());
    return resume(State::entering_system_call, Until::system_call);
  }
  if (context_.options.records_memory) {
    step_accesses_.emplace(x86::find_memory_use(probed_.value_or(instruction_), registers_.is_32_bit()),
                           registers_, process_.space(), [&] { return thread_.vector_registers(); });
    if (step_accesses_->is_atomic()) log_.writer().add_time(monotonic_ns());
  }
  // Single-stepping stops after each iteration of a rep instruction, so run to its end instead.
  if (instruction_.is_repeated && instruction_.kind == Kind::plain && !had_trap_flag_)
    return run_to({instruction_.end()}, State::repeating);
  resume(State::stepping, Until::step);
}

/// Does what the stop point asks for. Returns whether that has resumed the thread or parked the call.
bool Call::handle_stop_point(const StopPoints::StopPoint& stop_point) {
  if (stop_point.needs_time) log_.writer().add_time(monotonic_ns());
  if (stop_point.parks_goroutine && end_detector_.goroutine()) {
    park();
    return true;
  }
  if (stop_point.sequence_exits.empty()) return false;
  if (stop_point.sequence_exits.size() > x86::max_breakpoints) {
    context_.warn("the trace ends at a restartable sequence that has more exits than the CPU can watch");
    request_end();
    pause();
    return true;
  }
  log_.writer().add_gap(replay::GapReason::rseq, log_.place(registers_.ip()));
  gap_exits_ = stop_point.sequence_exits;
  run_to(gap_exits_, State::in_gap);
  return true;
}

void Call::park() {
  record_->parked_ns = monotonic_ns();
  log_.writer().add_time(record_->parked_ns);
  log_.writer().add_gap(replay::GapReason::parked, log_.place(registers_.ip()));
  log_.writer().flush();
  store_registers();
  mask_.apply_program_mask();
  state_ = State::parked;
}

/// Runs the rest of a vDSO function natively if it keeps retrying. Returns whether it has resumed the thread.
bool Call::skip_clock_loop() {
  if (registers_.ip() == vdso_return_address_) vdso_return_address_ = 0;
  const Mapping* const mapping = process_.space().mapping_at(registers_.ip());
  if (mapping == nullptr || !mapping->is_vdso()) return false;
  if (vdso_return_address_ == 0 && transfer_ == x86::Transfer::indirect) {
    vdso_return_address_ = process_.space().read_word(registers_.sp(), registers_.word_bytes());
    vdso_clock_readings_ = 0;
  }
  if (vdso_return_address_ == 0 || !instruction_.reads_clock ||
      ++vdso_clock_readings_ <= max_vdso_clock_readings)
    return false;
  log_.writer().add_gap(replay::GapReason::vdso, log_.place(registers_.ip()));
  gap_exits_ = {vdso_return_address_};
  run_to(gap_exits_, State::in_gap);
  return true;
}

void Call::deliver(const Stop& stop) {
  const int signal = stop.signal.si_signo;
  if (mask_.is_blocked_by_program(signal)) {
    if (!stop.is_fault()) {
      mask_.resend_later(signal);
      return advance();
    }
    // Natively, a fault whose signal is blocked kills the program. Run the instruction again under the
    // program's own mask, so that the kernel does that.
    mask_.apply_program_mask();
    if (stop.is_trap_instruction()) registers_.set_ip(instruction_.address);
    are_registers_changed_ = true;
    return resume(State::pausing, Until::signal);
  }
  const Disposition disposition = disposition_of(thread_, signal);
  if (disposition == Disposition::ignored || process_.ignored_signals().discards(thread_, stop))
    return advance();
  mask_.apply_program_mask();
  if (disposition == Disposition::stops_or_kills) {
    if ((signal_bit(signal) & crashing_signals) != 0) record_fault(stop, true);
    return pause(signal);
  }
  if (stop.is_fault()) {
    record_fault(stop, false);
  } else {
    write_loose_accesses();
    mask_.note_delivery(stop.signal, instructions(), instruction_budget());
  }
  // A step with a signal stops at the handler's first instruction.
  fetch();
  delivered_signal_ = signal;
  resume(State::stepping, Until::step, signal);
}

}  // namespace weft::itrace
