#pragma once

#include "itrace/x86/code_cache.hpp"
#include "replay/call_writer.hpp"

namespace weft::itrace::x86 {

/// Runs one thread at a time in translated code. Between leave() and enter() the thread's registers are
/// exactly what the program would have natively, so that everything else can be done as if there were no
/// translator.
class Translator {
 public:
  struct Departure {
    Arrival arrival = Arrival::direct;
    /// Whether the stop's signal was only a way to call the tracer, and is not the program's.
    bool is_own_signal = false;
    bool is_log_full = false;
    /// What the thread came to has no translation, or cannot have one.
    bool needs_step = false;
  };

  /// Throws Error if the program cannot be given an arena.
  Translator(Thread& thread, AddressSpace& space, Checkpoints& checkpoints, replay::LogWriter& log);
  const Arena& arena() const { return arena_; }

  void begin_call(uint64_t return_address);
  /// A return to that address, or a change of stacks, that leaves the stack pointer in `range` calls the
  /// tracer.
  void watch_stack(Range range);
  void allow_system_calls(bool is_allowed);

  /// Moves `registers` into translated code; false if their instruction has to be single-stepped.
  bool enter(Registers& registers, Arrival arrival);
  /// Moves them out again, and mends an address in the stop's signal.
  Departure leave(Registers& registers, Stop& stop);
  /// Writes the path between the latest enter() and leave(). It may wait until after the next enter(), so
  /// that it runs alongside the thread. False if the program has overwritten the log.
  bool write_path(replay::CallWriter& writer);

  /// Takes effect at the next enter(). Returns whether any translation is affected.
  bool forget(Range range);

 private:
  struct ClockReading {
    uint64_t counter = 0;
    uint64_t time_ns = 0;

    static ClockReading now();
  };
  struct Path {
    std::span<const uint32_t> words;
    replay::RunId unlogged_run = replay::empty_run;
    std::optional<uint64_t> unlogged_counter;
    ClockReading begin, end;
    bool is_sound = true;

    uint64_t time_ns_at(uint64_t counter) const;
  };

  void take_path(const NativeState& state, uint64_t log_position);
  void verify_if_due();

  Arena arena_;
  CodeCache cache_;
  replay::LogWriter& log_;
  std::vector<Range> forgotten_;
  unsigned log_number_ = 0;
  ClockReading entered_;
  Path path_;
  uint64_t next_verification_ns_ = 0;
};

}  // namespace weft::itrace::x86
