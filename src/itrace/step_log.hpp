#pragma once

#include "itrace/address_space.hpp"
#include "itrace/x86/instruction.hpp"
#include "replay/call_writer.hpp"

namespace weft::itrace {

/// Writes a call's path, and gathers single-stepped instructions into blocks.
class StepLog {
 public:
  StepLog(replay::LogWriter& log, AddressSpace& space, const TracedCall& call, uint64_t limit)
      : log_(log), space_(space), writer_(log, call, limit) {}

  /// Adds a stepped instruction. Look `function` up before the step, since the instruction may unmap it.
  x86::Transfer add(const x86::Instruction& instruction, replay::FunctionId function, bool is_32_bit);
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
  x86::StackSwitchDetector switch_detector_;
  std::vector<uint64_t> slots_;
};

}  // namespace weft::itrace
