#pragma once

// Single instructions of a function, and what a probe on each would see.

#include "capture/probes/x86/code_map.hpp"

namespace weft::capture {

/// Where a function's calls are seen to begin: the first instruction that the kernel can probe, if the
/// arguments and the stack pointer are still there. In Go it is the one after the check of the stack, since a
/// function whose stack must grow starts again.
std::optional<uint64_t> find_begin_site(const CodeMap& code, uint64_t address);

/// A stand-in for a return or an indirect jump, which compilers use against speculative execution.
struct Thunk {
  /// The register that holds the jump's target, by DWARF's numbers. Nothing for a return.
  std::optional<uint8_t> target_register;
  uint64_t end;  ///< Of its code.
};
std::optional<Thunk> thunk_at(const CodeMap& code, uint64_t address);

/// When a conditional jump is taken.
class Condition {
 public:
  explicit Condition(const Instruction& jump) : opcode_(jump.opcode), is_narrow_(jump.address_width == 32) {}
  bool holds(uint64_t flags, uint64_t rcx) const;

 private:
  uint8_t opcode_;
  bool is_narrow_;  ///< It counts in ecx.
};

}  // namespace weft::capture
