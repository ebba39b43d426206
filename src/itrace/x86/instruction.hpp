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
    plain,  ///< Falls through, and can be copied as it is except for a RIP-relative operand.
    jump,
    branch,
    counted_branch,  ///< jrcxz and the loop family, which reach only 127 bytes.
    call,
    indirect_jump,
    indirect_call,
    return_,
    system_call,
    compat_system_call,  ///< int 0x80 and sysenter, which take the 32-bit numbers.
    pop_flags,           ///< Can set the trap flag.
    special,             ///< Traps, far transfers and transactions, which are always stepped.
    unknown,             ///< Not decodable. `length` is the number of bytes that could be read.
  };
  enum class StackChange : uint8_t {
    none,
    restores,  ///< Sets the stack pointer from a register that calls preserve, as an epilogue does.
    switches,  ///< Sets it from anywhere else, as longjmp does.
    unwinds,   ///< Sets it from rcx, as gcc's unwinder does, which may then go on with a return.
  };

  uint64_t address = 0;
  uint64_t target = 0;  ///< Of a direct transfer, or of a RIP-relative operand.
  /// A possible address that the instruction loads or stores as a constant, or 0.
  uint64_t constant = 0;
  /// For a mov of a whole register to memory, that register.
  std::optional<Register> stored;
  std::array<uint8_t, max_instruction_bytes> storage{};
  uint8_t length = 0;
  Kind kind = Kind::unknown;
  StackChange stack_change = StackChange::none;
  uint8_t opcode = 0;
  uint8_t prefix_count = 0;  ///< With the REX prefix.
  uint8_t rex = 0;
  uint8_t modrm_offset = 0;
  uint16_t registers = 0;     ///< A bit for each general register that it reads or writes.
  uint16_t popped_bytes = 0;  ///< The operand of `ret N`.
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

/// The kind of control transfer that took a thread to an address. longjmp and the unwinder switch stacks and
/// then jump; coroutines switch stacks and then return.
enum class Transfer : uint8_t { direct, indirect, switched_by_jump, switched_by_return };

constexpr bool is_switch(Transfer transfer) { return transfer >= Transfer::switched_by_jump; }

/// Recognises the jump or return that completes a stack switch. Both engines pass it every instruction in
/// order, so they classify transfers alike.
class StackSwitchDetector {
 public:
  Transfer transfer_of(const Instruction& instruction);
  bool is_switching() const { return change_ >= Instruction::StackChange::switches; }

 private:
  Instruction::StackChange change_ = Instruction::StackChange::none;
};

}  // namespace weft::itrace::x86
