#pragma once

#include "itrace/access_list.hpp"
#include "itrace/options.hpp"
#include "itrace/x86/instruction.hpp"
#include "replay/call_writer.hpp"

namespace weft::itrace {

/// Writes a call's path, and gathers single-stepped instructions into blocks.
class StepLog {
 public:
  StepLog(replay::LogWriter& log, AddressSpace& space, const TracedCall& call, const Options& options)
      : log_(log), space_(space), writer_(log, call, options.max_instructions, options.last_instructions) {}

  /// Adds a stepped instruction. Look `function` up before the step, since the instruction may unmap it.
  x86::Transfer add(const x86::Instruction& instruction, replay::FunctionId function, bool is_32_bit);
  /// The accesses of the instruction that was added last. Fill them in before anything else is added.
  AccessList& accesses() { return accesses_; }
  /// Records the registers that differ from the last time.
  void add_registers(std::vector<uint64_t> slots);
  /// An empty block at `address`, as the operand of a marker.
  replay::Block place(uint64_t address) {
    return {.address = address, .function = space_.function_at(address)};
  }

  /// Ends the present block, and returns the writer for whatever follows it.
  replay::CallWriter& writer();
  uint64_t instructions() const { return writer_.instructions() + block_.lengths.size(); }
  /// Whether instructions beyond --max-instructions have run, and were not recorded.
  bool is_over_limit() const { return writer_.has_dropped(); }

 private:
  replay::LogWriter& log_;
  AddressSpace& space_;
  replay::CallWriter writer_;
  replay::Block block_;
  AccessList accesses_;
  x86::StackSwitchDetector switch_detector_;
  std::vector<uint64_t> slots_;
};

}  // namespace weft::itrace
