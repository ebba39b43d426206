#include "itrace/step_log.hpp"

#include <algorithm>

namespace weft::itrace {
namespace {

/// glibc's 32-bit loader goes on to a function that it has just bound with a `ret`, for want of a register.
bool ends_resolver(const replay::Block& block) {
  // mov [esp], eax;  mov eax, [esp + 4];  ret 12
  constexpr uint8_t ending[] = {0x89, 0x04, 0x24, 0x8b, 0x44, 0x24, 0x04, 0xc2, 0x0c, 0x00};
  return block.bytes.size() >= sizeof ending &&
         std::ranges::equal(std::span(block.bytes).last(sizeof ending), ending);
}

}  // namespace

x86::Transfer StepLog::add(const x86::Instruction& instruction, replay::FunctionId function, bool is_32_bit) {
  if (block_.end() != instruction.address || block_.function != function || !accesses_.empty() ||
      block_.ending != replay::Ending::none || block_.lengths.size() == replay::max_block_instructions) {
    writer();
  }
  if (block_.lengths.empty())
    block_ = {.address = instruction.address, .function = function, .is_32_bit = is_32_bit};
  block_.append(instruction.bytes());
  block_.ending = is_32_bit && ends_resolver(block_) ? replay::Ending::indirect_jump : instruction.ending();
  const x86::Transfer transfer = switch_detector_.transfer_of(instruction);
  block_.has_switched_stack = x86::is_switch(transfer);
  return transfer;
}

void StepLog::add_registers(std::vector<uint64_t> slots) {
  const replay::Marker kind = block_.lengths.empty() ? replay::Marker::registers : replay::Marker::effects;
  writer().add_registers(kind, slots_, slots);
  slots_ = std::move(slots);
}

replay::CallWriter& StepLog::writer() {
  if (!block_.lengths.empty()) writer_.add_run(log_.extend(replay::empty_run, std::exchange(block_, {})));
  if (!accesses_.empty()) writer_.add_accesses(accesses_.view(), 1);
  accesses_.clear();
  return writer_;
}

}  // namespace weft::itrace
