#pragma once

#include "itrace/x86/code_cache.hpp"
#include "replay/call_writer.hpp"

namespace weft::itrace::x86 {

/// Runs one thread at a time in translated code. Between leave() and enter() the thread's registers are
/// exactly what they would be natively, so the rest of the tracer can ignore the translator.
class Translator {
 public:
  struct CacheExit {
    Transfer transfer = Transfer::direct;
    /// Whether the signal is the translator's own trap, which must not reach the program.
    bool is_own_signal = false;
    bool is_log_full = false;
    /// Whether the next instruction must be single-stepped.
    bool needs_step = false;
    /// If the thread is in a `rep stos` or `rep movs`, the registers with which that began.
    std::optional<Registers> before_repeating;
  };

  /// Throws Error if the program cannot be given an arena.
  Translator(Thread& thread, AddressSpace& space, StopPoints& stop_points, replay::LogWriter& log,
             Logging logging);
  const Arena& arena() const { return arena_; }

  void begin_call(uint64_t return_address);
  /// Makes the thread stop if it returns to the call's return address, or switches stacks, with the stack
  /// pointer then in `range`.
  void watch_stack(Range range);
  void allow_system_calls(bool is_allowed);

  /// Changes `registers` to continue in translated code. Returns false if the next instruction has to be
  /// single-stepped.
  bool enter(Registers& registers, Transfer transfer);
  /// Between enter() and leave(): translates what the running thread is waiting for, if anything. Returns
  /// whether it had asked.
  bool answer_request();
  /// Changes `registers` back to their native values, and likewise an address in the stop's siginfo.
  CacheExit leave(Registers& registers, Stop& stop);
  /// Writes the path between the latest enter() and leave(). It can be called after the next enter(), so that
  /// it overlaps with the thread's running. Returns false if the program has overwritten the log.
  bool write_path(replay::CallWriter& writer);

  /// Drops the translations of `range`, at the next enter(). Returns whether there are any.
  bool invalidate(Range range);

 private:
  struct ClockReading {
    uint64_t counter = 0;
    uint64_t time_ns = 0;

    static ClockReading now();
  };
  struct Path {
    std::span<const uint32_t> words;
    /// The run that was under way, and its words.
    std::vector<uint32_t> unlogged_run;
    std::optional<uint64_t> unlogged_counter;
    ClockReading begin, end;
    replay::CallWriter::Stretch stretch;  ///< With --times, when the thread itself ran.
    bool is_valid = true;

    uint64_t time_ns_at(uint64_t counter) const;
  };

  void take_path(const NativeState& state, uint64_t log_position, bool is_timed_trap);
  void take_unlogged_run(replay::RunId run, const uint32_t* record);
  void complete_unlogged_run(const NativeState& state, const Registers& registers);
  void undo_transfer(Registers& registers);
  std::optional<uint32_t> translate_for_request(uint32_t site);
  NativeState state_at(uint64_t cache_ip) const;
  void verify_if_due();
  void set_patience(uint64_t rounds);

  Arena arena_;
  CodeCache cache_;
  const AddressSpace& space_;
  replay::LogWriter& log_;
  Logging logging_;
  ClockReading created_ = ClockReading::now();
  std::vector<Range> invalidated_;
  std::vector<uint64_t> newly_hot_;  ///< Fragments to translate again, along their usual paths.
  Range watched_stack_;
  unsigned log_number_ = 0;
  bool is_entered_ = false;
  ClockReading entered_;
  Path path_;
  uint64_t next_verification_ns_ = 0;
};

}  // namespace weft::itrace::x86
