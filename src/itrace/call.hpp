#pragma once

#include "itrace/process.hpp"
#include "itrace/signal_mask.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace {

/// Takes one thread through one call. Each stop is first brought to the program's native state; from there
/// the thread goes on in translated code if it can, and by a single step if not. The step engine is this
/// without a translator. Until the call has ended or is parked, every method leaves the thread running.
/// Throws ThreadGone.
class Call {
 public:
  Call(Shared& shared, Process& process, Thread& thread, std::unique_ptr<CallRecord> record);
  Call(const Call&) = delete;
  ~Call();

  /// For a thread that stands at the function's first instruction.
  void start();
  /// For one that is about to run the goroutine of a call that was parked.
  void unpark(const x86::Goroutine& goroutine);
  void handle(Stop stop);
  /// Ends the call at its next stop.
  void request_end() { is_end_requested_ = true; }
  /// For a thread that will run no more of this program. It is stopped if `has_registers`.
  void abandon(TracedCall::End end, bool has_registers);
  void flush() { log_.writer().flush(); }

  bool has_ended() const { return state_ == State::ended; }
  /// Whether the call's goroutine has left this thread.
  bool is_parked() const { return state_ == State::parked; }
  /// After either of those.
  std::unique_ptr<CallRecord> take_record() { return std::move(record_); }
  uint64_t instructions() const { return log_.instructions(); }
  /// Once it has ended, the signal that the thread is still owed, or 0.
  int undelivered_signal() const { return undelivered_signal_; }

 private:
  /// What the thread was resumed to do.
  enum class State : uint8_t {
    translated,
    stepping,
    repeating,  ///< Finishing a rep instruction, which counts once.
    in_gap,
    unparking,  ///< In the last instructions of Go's scheduler, which are not traced.
    entering_system_call,
    restarting_system_call,
    in_system_call,
    pausing,  ///< Letting the kernel catch up, without running anything.
    parked,
    ended,
  };

  // These account for what the thread has done. They return whether the stop's signal is the program's.
  bool account_for_translation(Stop& stop);
  bool account_for_step(const Stop& stop);
  bool is_in_probe(Stop& stop);
  void record_step();
  void enter_system_call();
  void leave_system_call();
  void write_translated_path();
  bool is_still_in_gap(const Stop& stop);

  std::optional<TracedCall::End> find_end();
  void finish(TracedCall::End end);

  // These resume it.
  void prepare_thread();
  void advance();
  bool pass_checkpoint(const Checkpoints::Checkpoint& checkpoint);
  void park();
  bool skip_clock_loop();
  void step();
  void run_to(const std::vector<uint64_t>& addresses, State state);
  void deliver(const Stop& stop);
  void resume(State state, Thread::Until until, int signal = 0);
  void pause(int signal = 0);

  uint64_t allowance() const;
  void fetch();
  void store_registers();

  Shared& shared_;
  Process& process_;
  Thread& thread_;
  std::unique_ptr<CallRecord> record_;
  Registers registers_;
  bool are_registers_changed_ = false;
  ExitRule& exit_rule_;
  SignalMask mask_;
  StepLog& log_;
  x86::Translator* translator_ = nullptr;

  State state_ = State::pausing;
  x86::Arrival arrival_ = x86::Arrival::direct;
  bool needs_step_ = false;
  bool needs_pause_ = false;
  bool is_end_requested_ = false;
  uint64_t unwritten_flush_ns_ = 0;
  int delivered_signal_ = 0;
  int undelivered_signal_ = 0;

  x86::Instruction instruction_;  ///< The one that is being stepped.
  /// What the program's file has there, if a probe may have taken its place.
  std::optional<x86::Instruction> probed_;
  /// Whether the step is only through the kernel's code for another tracer's return probe.
  bool is_passing_probe_ = false;
  replay::FunctionId function_ = 0;
  bool had_trap_flag_ = false;
  x86::SystemCall system_call_;
  std::vector<uint64_t> gap_exits_;
  uint64_t vdso_return_address_ = 0;
  unsigned vdso_clock_readings_ = 0;
};

}  // namespace weft::itrace
