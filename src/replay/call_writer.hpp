#pragma once

#include <weft/instructions.hpp>

#include "replay/call_stack.hpp"
#include "replay/frame_builder.hpp"
#include "replay/history.hpp"

namespace weft::replay {

/// Writes the path of one call.
class CallWriter {
 public:
  /// A stretch in which the thread ran without a stop, in ticks of the time-stamp counter.
  struct Stretch {
    uint64_t begin = 0;
    uint64_t end = 0;
    double tick_ns = 0;
  };

  /// Takes the number, function, ids, flags and time of beginning from `call`. Instructions beyond
  /// `instruction_limit` are dropped. With `kept_instructions`, the path is held back until write(), and only
  /// about that many of the newest instructions are held.
  CallWriter(LogWriter& log, const TracedCall& call, uint64_t instruction_limit,
             std::optional<uint64_t> kept_instructions = std::nullopt);

  /// Adds some microseconds' worth of runs, each followed by the 64-bit words that it logs. Returns how many
  /// elements it took, which is 0 if the first is not a valid run. `records` may be in memory that the traced
  /// program can write.
  size_t add_some_runs(std::span<const uint32_t> records);
  /// Adds a run that logs no words.
  void add_run(RunId run) {
    if (run != empty_run) add_some_runs({&run, 1});
  }
  /// Adds accesses of the latest block's instructions, which number `instructions`. With 0, they belong to no
  /// instruction.
  void add_accesses(std::span<const MemoryAccess> accesses, size_t instructions);
  /// `place` is a block with the faulting instruction, or an empty one.
  void add_fault(const Fault& fault, const Block& place);

  /// The net time advances only through these three. Readings in the runs that follow lie in `stretch`.
  void begin_stretch(const Stretch& stretch);
  void reach(uint64_t counter) {
    const auto ticks =
        static_cast<int64_t>(std::clamp(counter, stretch_.begin, stretch_.end) - stretch_.begin);
    const auto passed_ns = static_cast<int64_t>(static_cast<double>(ticks) * stretch_.tick_ns);
    net_ns_ = std::max(net_ns_, stretch_begin_ns_ + passed_ns);
  }
  void pass(uint64_t duration_ns) { net_ns_ += duration_ns; }

  void add_time(uint64_t time_ns);
  /// `place` is an empty block.
  void enter_handler(int signal, const Block& place);
  void leave_handler(uint64_t address, uint64_t top_of_stack) {
    add_correction(stack_.leave_handler(address, top_of_stack));
  }
  /// Sets the thread of whatever is added next.
  void move_to_thread(uint32_t tid) {
    flush();
    frame_.header().detail = tid;
  }
  void add_gap(GapReason reason, const Block& place);
  void add_unmapped(uint64_t begin, uint64_t end, uint64_t moved_to);
  /// Records the register slots that have changed. `kind` is Marker::effects or Marker::registers.
  void add_registers(Marker kind, std::span<const uint64_t> before, std::span<const uint64_t> after);

  /// The return address of the innermost call that is not known to have returned.
  std::optional<uint64_t> return_address() const { return stack_.return_address(); }
  uint64_t instructions() const { return instructions_; }
  uint64_t net_ns() const { return net_ns_; }
  bool is_full() const { return instructions_ >= limit_; }
  bool has_dropped() const { return has_dropped_; }

  /// Ends the present frame, and writes it unless the path is held back.
  void flush();
  /// Ends the call. Unless the path is held back, this also writes its end.
  void finish(TracedCall::End end, uint64_t time_ns);
  /// After finish(), writes the newest `count` instructions of a path that was held back, and its end.
  void write(uint64_t count);

 private:
  size_t take_batch(std::span<const uint32_t>& records, std::span<RunId> batch);
  void add_to_path(std::span<const RunId> runs);
  void add_readings(const RunWords& run, const uint32_t* words);
  void add_correction(const CallStack::Correction& correction);
  void add_place(Marker kind, uint32_t operand, const Block& place);
  void begin_frame();
  void end_frame();
  void write_end();

  LogWriter& log_;
  TracedCall call_;
  uint64_t limit_;
  uint64_t instructions_ = 0;
  bool has_dropped_ = false;
  uint64_t time_ns_;
  uint64_t net_ns_ = 0;
  Stretch stretch_;
  uint64_t stretch_begin_ns_ = 0;
  CallStack stack_;
  FrameBuilder frame_;
  uint64_t instructions_before_frame_ = 0;
  std::optional<History> history_;
};

}  // namespace weft::replay
