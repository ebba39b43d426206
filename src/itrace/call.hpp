#pragma once

#include "itrace/process.hpp"
#include "itrace/signal_mask.hpp"
#include "itrace/x86/kernel_writes.hpp"
#include "itrace/x86/step_accesses.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace {

/// Traces one call on one thread.
///
/// At each stop, the thread's registers are first put back to what they would be natively. The thread then
/// continues in translated code if possible, and otherwise by a single step. The step engine is this class
/// without a translator.
///
/// Every method leaves the thread running, unless the call has ended or is parked. Methods throw ThreadGone.
class Call {
 public:
  Call(TracerContext& context, Process& process, Thread& thread, std::unique_ptr<CallRecord> record);
  Call(const Call&) = delete;
  ~Call();

  /// Begins tracing. The thread must be stopped at the function's first instruction.
  void start();
  /// Continues a parked call. The thread must be stopped where Go's scheduler switches to the call's
  /// goroutine.
  void unpark(const x86::Goroutine& goroutine);
  void handle(Stop stop);
  /// Ends the call at its next stop.
  void request_end() { is_end_requested_ = true; }
  /// Ends the call because its thread has exited or called exec. `has_registers` says that the thread is
  /// still stopped, so its registers can be read.
  void abandon(TracedCall::End end, bool has_registers);
  void flush();
  /// Translates what the running thread is waiting for, if anything. Returns whether it had asked.
  bool answer_request() { return state_ == State::translated && translator_->answer_request(); }

  bool has_ended() const { return state_ == State::ended; }
  /// Whether the call's goroutine has left this thread.
  bool is_parked() const { return state_ == State::parked; }
  /// Only after the call has ended or is parked.
  std::unique_ptr<CallRecord> take_record() { return std::move(record_); }
  uint64_t instructions() const { return log_.instructions(); }
  /// After the call has ended: a signal that the caller must deliver to the thread, or 0.
  int undelivered_signal() const { return undelivered_signal_; }

 private:
  /// What the thread was resumed to do.
  enum class State : uint8_t {
    translated,
    stepping,
    repeating,  ///< Finishing a rep instruction, which counts once.
    /// Running natively to a breakpoint, through code that cannot be traced.
    in_gap,
    unparking,  ///< In the last instructions of Go's scheduler, which are not traced.
    entering_system_call,
    restarting_system_call,
    in_system_call,
    pausing,  ///< Resumed only to stop again, before any instruction runs.
    parked,
    ended,
  };

  // These record what the thread did before the stop. The first two return whether the stop has a signal that
  // must be delivered to the program.
  bool account_for_translation(Stop& stop);
  bool account_for_step(const Stop& stop);
  bool is_in_probe(Stop& stop);
  void record_step();
  void enter_system_call();
  void leave_system_call();
  void write_translated_path();
  bool is_still_in_gap(const Stop& stop);
  void count_untraced_time();
  void record_kernel_writes(const Stop& stop);
  void record_unmapping(uint64_t result);
  void write_loose_accesses();
  void record_fault(const Stop& stop, bool is_fatal);
  bool has_end_detector() const { return !context_.until && !context_.options.follows_threads(); }

  std::optional<TracedCall::End> find_end();
  void finish(TracedCall::End end);

  // These resume the thread.
  void prepare_thread();
  void advance();
  bool handle_stop_point(const StopPoints::StopPoint& stop_point);
  void park();
  bool skip_clock_loop();
  void step();
  void run_to(const std::vector<uint64_t>& addresses, State state);
  void deliver(const Stop& stop);
  void resume(State state, Thread::Until until, int signal = 0);
  void pause(int signal = 0);

  uint64_t instruction_budget() const;
  void fetch();
  void store_registers();

  TracerContext& context_;
  Process& process_;
  Thread& thread_;
  std::unique_ptr<CallRecord> record_;
  Registers registers_;
  bool are_registers_changed_ = false;
  CallEndDetector& end_detector_;
  SignalMask mask_;
  StepLog& log_;
  x86::Translator* translator_ = nullptr;

  State state_ = State::pausing;
  x86::Transfer transfer_ = x86::Transfer::direct;
  bool needs_step_ = false;
  bool needs_pause_ = false;
  bool is_end_requested_ = false;
  uint64_t unwritten_stop_ns_ = 0;
  uint64_t untraced_since_ns_ = 0;  ///< With --times, when the thread was resumed into the kernel or a gap.
  int fatal_signal_ = 0;            ///< The one that it was resumed with, which will crash it.
  int delivered_signal_ = 0;
  int undelivered_signal_ = 0;

  x86::Instruction instruction_;  ///< The instruction that is being stepped.
  /// The original instruction from the ELF file, if `instruction_` may be a uprobe's patch.
  std::optional<x86::Instruction> probed_;
  /// Whether the step is in the trampoline of another tracer's uretprobe, and so is not recorded.
  bool is_passing_probe_ = false;
  replay::FunctionId function_ = 0;
  bool had_trap_flag_ = false;
  x86::SystemCall system_call_;
  // With --memory:
  std::optional<x86::StepAccesses> step_accesses_;
  std::optional<x86::KernelWrites> kernel_writes_;  ///< Until the system call has its result.
  /// What an interrupted rep instruction has done so far. It goes to that instruction if that is logged next.
  AccessList loose_accesses_;
  std::vector<uint64_t> gap_exits_;
  uint64_t vdso_return_address_ = 0;
  unsigned vdso_clock_readings_ = 0;
};

}  // namespace weft::itrace
