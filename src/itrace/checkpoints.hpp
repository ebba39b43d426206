#pragma once

#include <unordered_map>
#include <unordered_set>

#include "itrace/address_space.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace {

/// The addresses in a process at which the tracer has something to do. Translated code stops short of them.
class Checkpoints {
 public:
  struct Checkpoint {
    bool ends_call = false;
    bool needs_time = false;       ///< A tracepoint is about to be recorded.
    bool parks_goroutine = false;  ///< The thread is about to leave its goroutine for the scheduler.
    bool ends_goroutine = false;
    /// For the start of a restartable sequence, everywhere that it can end. The kernel knows such a sequence
    /// by its address, and abandons it at every stop, so it has to run as it is.
    std::vector<uint64_t> sequence_exits;
  };

  /// `on_new` hears of each address that becomes a checkpoint.
  Checkpoints(AddressSpace& space, std::function<void(Range)> on_new)
      : space_(space), on_new_(std::move(on_new)) {}

  bool contains(uint64_t address) const { return checkpoints_.contains(address); }
  const Checkpoint* find(uint64_t address) const;
  Checkpoint& add(uint64_t address);
  void remove_unmapped();

  /// To be shown every instruction before it runs. Returns whether it gave a new checkpoint away.
  bool notice(const x86::Instruction& instruction) {
    return examine(instruction, instruction.constant, false);
  }
  /// The same, for the instruction that a stopped thread is at.
  void notice(const x86::Instruction& instruction, x86::Registers& registers);
  /// Whether it has to be shown with the thread's registers, once, before it can be translated.
  bool needs_registers(const x86::Instruction& instruction);

 private:
  bool examine(const x86::Instruction& instruction, uint64_t named_address, bool is_32_bit);
  bool is_near_abort_handler(uint64_t address);

  AddressSpace& space_;
  std::function<void(Range)> on_new_;
  std::unordered_map<uint64_t, Checkpoint> checkpoints_;
  std::unordered_set<uint64_t> examined_;
  std::unordered_map<uint64_t, bool> pages_near_handlers_;
};

}  // namespace weft::itrace
