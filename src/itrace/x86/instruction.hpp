#pragma once

#include <array>
#include <optional>
#include <span>

#include "itrace/x86/registers.hpp"
#include "replay/code.hpp"

namespace weft::itrace::x86 {

constexpr size_t max_instruction_bytes = 15;

/// What the engines need to know of an instruction.
struct Instruction {
  enum class Kind : uint8_t {
    plain,  ///< Goes on to the next one, and works at any address but for a RIP-relative operand.
    jump,
    branch,
    counted_branch,  ///< jrcxz and the loop family, which reach only 127 bytes.
    call,
    indirect_jump,
    indirect_call,
    return_,
    system_call,
    old_system_call,  ///< int 0x80 and sysenter, which take the 32-bit numbers.
    pop_flags,        ///< Can set the trap flag.
    special,          ///< Traps, far transfers and transactions: left to the CPU, where they stand.
    unknown,          ///< The decoder does not know it; `length` is then what could be read.
  };
  enum class StackChange : uint8_t {
    none,
    restores,  ///< Sets the stack pointer from a register that calls preserve, as an epilogue does.
    switches,  ///< Sets it from anywhere else, as longjmp does.
    unwinds,   ///< Sets it from rcx, as gcc's unwinder does, which may then go on with a return.
  };

  uint64_t address = 0;
  uint64_t target = 0;  ///< Of a direct transfer, or of a RIP-relative operand.
  /// An address that it puts in a register or in memory, or 0.
  uint64_t constant = 0;
  /// The register that it stores whole, if it is such a move.
  std::optional<Register> stored;
  std::array<uint8_t, max_instruction_bytes> storage{};
  uint8_t length = 0;
  Kind kind = Kind::unknown;
  StackChange stack_change = StackChange::none;
  uint8_t opcode = 0;
  uint8_t prefix_count = 0;  ///< With the REX prefix.
  uint8_t rex = 0;
  uint8_t modrm_offset = 0;
  uint16_t registers = 0;     ///< The general ones that it reads or writes.
  uint16_t popped_bytes = 0;  ///< By a return, besides the address.
  bool is_rip_relative = false;
  bool extends_base = false;     ///< Whether its encoding adds 8 to the number of a base register.
  bool is_address_load = false;  ///< A 64-bit lea.
  bool writes_memory = false;
  bool is_repeated = false;
  bool pushes_flags = false;
  bool reads_clock = false;

  std::span<const uint8_t> bytes() const { return {storage.data(), length}; }
  uint64_t end() const { return address + length; }
  bool is_indirect() const {
    return kind == Kind::indirect_jump || kind == Kind::indirect_call || kind == Kind::return_;
  }
  replay::Ending ending() const;
};

/// `bytes` may be longer than the instruction.
Instruction decode(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit);

/// How a thread came to an address. longjmp and the unwinder change stacks and jump; coroutines change and
/// return.
enum class Arrival : uint8_t { direct, indirect, switched_by_jump, switched_by_return };

constexpr bool is_switch(Arrival arrival) { return arrival >= Arrival::switched_by_jump; }

/// Recognises the jump or return that completes a change of stacks. Both engines show it each instruction in
/// turn, so that they agree.
class StackSwitchWatch {
 public:
  Arrival arrival_after(const Instruction& instruction);
  bool is_switching() const { return change_ >= Instruction::StackChange::switches; }

 private:
  Instruction::StackChange change_ = Instruction::StackChange::none;
};

}  // namespace weft::itrace::x86
