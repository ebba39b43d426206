#pragma once

// Single instructions of a function, and what a probe on each would see.

#include "capture/probes/x86/code_map.hpp"

namespace weft::capture {

/// The instruction that gets the probe for a call's beginning: the first that the kernel can probe, provided
/// that the arguments and the stack pointer are unchanged there. In Go it is the one after the stack check,
/// since a function restarts when its stack must grow.
std::optional<uint64_t> find_begin_site(const CodeMap& code, uint64_t address);

/// A retpoline or return thunk, which replaces an indirect jump or a return to prevent speculation.
struct Thunk {
  /// The register that holds the jump's target, by DWARF's numbers. Nothing for a return.
  std::optional<uint8_t> target_register;
  uint64_t end;  ///< The end of its code.
};
std::optional<Thunk> thunk_at(const CodeMap& code, uint64_t address);

/// The condition under which a conditional jump is taken.
class Condition {
 public:
  explicit Condition(const Instruction& jump) : opcode_(jump.opcode), is_narrow_(jump.address_width == 32) {}
  bool holds(uint64_t flags, uint64_t rcx) const;

 private:
  uint8_t opcode_;
  bool is_narrow_;  ///< The loop counter is ecx and not rcx.
};

}  // namespace weft::capture
