#pragma once

#include <unordered_map>

#include "itrace/address_map.hpp"
#include "itrace/address_space.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace {

/// The addresses in a process at which a traced thread must stop for the tracer. Translation ends before
/// each.
class StopPoints {
 public:
  struct StopPoint {
    bool ends_call = false;
    bool needs_time = false;       ///< A tracepoint is about to be recorded.
    bool parks_goroutine = false;  ///< The thread is about to leave its goroutine for the scheduler.
    bool ends_goroutine = false;
    /// If a restartable sequence (rseq) starts here, the addresses at which it can end. A sequence must run
    /// natively: the kernel recognises it by its address, and aborts it at every stop.
    std::vector<uint64_t> sequence_exits;
  };

  /// `on_new` is called for each address that becomes a stop point.
  StopPoints(AddressSpace& space, std::function<void(Range)> on_new)
      : space_(space), on_new_(std::move(on_new)) {}

  bool contains(uint64_t address) const { return stop_points_.contains(address); }
  const StopPoint* find(uint64_t address) const;
  StopPoint& add(uint64_t address);
  void remove_unmapped();

  /// Looks for the start of a restartable sequence. Call it for every instruction before that runs. Returns
  /// whether it has added a stop point.
  bool notice(const x86::Instruction& instruction) {
    return examine(instruction, instruction.constant, false);
  }
  /// The same, for the next instruction of a stopped thread, whose registers are known.
  void notice(const x86::Instruction& instruction, x86::Registers& registers);
  /// Whether the instruction must pass once through the second notice() before it can be translated.
  bool needs_registers(const x86::Instruction& instruction);

 private:
  bool examine(const x86::Instruction& instruction, uint64_t descriptor_address, bool is_32_bit);
  bool is_near_abort_handler(uint64_t address);

  AddressSpace& space_;
  std::function<void(Range)> on_new_;
  std::unordered_map<uint64_t, StopPoint> stop_points_;
  AddressSet examined_;
  AddressMap<bool> pages_near_handlers_;
};

}  // namespace weft::itrace
