#include "itrace/step_log.hpp"

namespace weft::itrace {

x86::Arrival StepLog::add(const x86::Instruction& instruction, replay::FunctionId function, bool is_32_bit) {
  if (block_.end() != instruction.address || block_.function != function ||
      block_.ending != replay::Ending::none || block_.lengths.size() == replay::max_block_instructions) {
    writer();
  }
  if (block_.lengths.empty())
    block_ = {.address = instruction.address, .function = function, .is_32_bit = is_32_bit};
  block_.append(instruction.bytes());
  block_.ending = instruction.ending();
  block_.has_switched_stack = switch_watch_.completes_switch(instruction);
  if (!block_.has_switched_stack)
    return instruction.is_indirect() ? x86::Arrival::indirect : x86::Arrival::direct;
  return block_.ending == replay::Ending::return_ ? x86::Arrival::switched_by_return
                                                  : x86::Arrival::switched_by_jump;
}

void StepLog::add_registers(std::vector<uint64_t> slots) {
  const replay::Marker kind = block_.lengths.empty() ? replay::Marker::registers : replay::Marker::effects;
  writer().add_registers(kind, slots_, slots);
  slots_ = std::move(slots);
}

replay::CallWriter& StepLog::writer() {
  if (!block_.lengths.empty()) writer_.add_run(log_.extend(replay::empty_run, std::exchange(block_, {})));
  return writer_;
}

}  // namespace weft::itrace
