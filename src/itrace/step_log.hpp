#pragma once

#include "itrace/address_space.hpp"
#include "itrace/x86/instruction.hpp"
#include "replay/call_writer.hpp"

namespace weft::itrace {

/// A call's path, with the instructions that are executed one at a time gathered into blocks.
class StepLog {
 public:
  StepLog(replay::LogWriter& log, AddressSpace& space, const TracedCall& call, uint64_t limit)
      : log_(log), space_(space), writer_(log, call, limit) {}

  /// Takes a function that was looked up before the instruction ran, since that may have unmapped it.
  x86::Arrival add(const x86::Instruction& instruction, replay::FunctionId function, bool is_32_bit);
  /// Records the registers that differ from the last time.
  void add_registers(std::vector<uint64_t> slots);
  /// An empty block, for a marker.
  replay::Block place(uint64_t address) {
    return {.address = address, .function = space_.function_at(address)};
  }

  /// For whatever comes after the instructions so far.
  replay::CallWriter& writer();
  uint64_t instructions() const { return writer_.instructions() + block_.lengths.size(); }
  /// Whether instructions have run that the limit kept out.
  bool is_over_limit() const { return writer_.has_dropped(); }

 private:
  replay::LogWriter& log_;
  AddressSpace& space_;
  replay::CallWriter writer_;
  replay::Block block_;
  x86::StackSwitchWatch switch_watch_;
  std::vector<uint64_t> slots_;
};

}  // namespace weft::itrace
