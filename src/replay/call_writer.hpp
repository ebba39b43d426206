#pragma once

#include <weft/instructions.hpp>

#include "replay/call_stack.hpp"

namespace weft::replay {

/// Writes the path of one call. Instructions beyond `instruction_limit` are dropped.
class CallWriter {
 public:
  /// Takes the number, function, ids and time of beginning from `call`.
  CallWriter(LogWriter& log, const TracedCall& call, uint64_t instruction_limit);

  /// Adds runs until a word is not a valid run, and returns how many it took. `runs` may be in memory that
  /// the traced program can write.
  size_t add_runs(std::span<const RunId> runs);
  void add_run(RunId run) {
    if (run != empty_run) add_runs({&run, 1});
  }

  void add_time(uint64_t time_ns);
  /// `place` is an empty block.
  void enter_handler(int signal, const Block& place);
  void leave_handler(uint64_t address, uint64_t top_of_stack) {
    add_correction(stack_.leave_handler(address, top_of_stack));
  }
  /// Sets the thread of whatever is added next.
  void move_to_thread(uint32_t tid) {
    flush();
    frame_.detail = tid;
  }
  void add_gap(GapReason reason, const Block& place);
  /// Records the register slots that have changed. `kind` is Marker::effects or Marker::registers.
  void add_registers(Marker kind, std::span<const uint64_t> before, std::span<const uint64_t> after);

  /// The return address of the innermost call that is not known to have returned.
  std::optional<uint64_t> return_address() const { return stack_.return_address(); }
  uint64_t instructions() const { return instructions_; }
  bool is_full() const { return instructions_ >= limit_; }
  bool has_dropped() const { return has_dropped_; }

  /// Writes out what has been gathered.
  void flush();
  void finish(TracedCall::End end, uint64_t time_ns);

 private:
  void add_marker(Marker kind, std::span<const uint32_t> operands);
  void add_correction(const CallStack::Correction& correction);
  void add_place(Marker kind, uint32_t operand, const Block& place);
  [[gnu::noinline]] void arrive(RunId run);
  void make_room(size_t words);

  LogWriter& log_;
  uint64_t limit_;
  uint64_t instructions_ = 0;
  bool has_dropped_ = false;
  uint64_t time_ns_;
  CallStack stack_;
  FrameHeader frame_;  ///< The header of the frame that is being filled.
  uint64_t instructions_before_frame_ = 0;
  std::vector<uint32_t> words_;
  size_t word_count_ = 0;
};

}  // namespace weft::replay
