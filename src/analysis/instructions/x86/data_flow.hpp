#pragma once

// Where an x86 instruction takes the bytes that it writes from. Nothing here knows any value but those in the
// instruction itself.

#include <cstdint>
#include <span>
#include <vector>

#include "replay/code.hpp"

namespace weft::analysis::x86 {

/// The general registers in the order of Fault::registers, then the 32 vector registers, then the flags.
using Register = uint8_t;
constexpr Register rax = 0, rcx = 1, rdx = 2, rbx = 3, rsp = 4, rbp = 5, rsi = 6, rdi = 7, r11 = 11, r12 = 12;
constexpr Register first_vector = 16, flags = 48;
/// Stands for the instruction's memory operand.
constexpr Register in_memory = 62;
constexpr Register no_register = 63;

using RegisterSet = uint64_t;
constexpr RegisterSet set_of(Register one) { return RegisterSet{1} << one; }
/// Among the registers that an instruction writes, this marks a system call.
constexpr RegisterSet system_call_mark = set_of(49);
constexpr RegisterSet kept_by_callees = set_of(rbx) | set_of(rsp) | set_of(rbp) | RegisterSet{0xf} << r12;
constexpr RegisterSet results = set_of(rax) | set_of(rdx) | set_of(first_vector);

struct Instruction {
  std::span<const uint8_t> bytes;
  uint64_t ip = 0;
  bool is_32_bit = false;

  uint8_t pointer_bytes() const { return is_32_bit ? 4 : 8; }
};

Instruction instruction_in(const replay::Block& block, size_t position);

/// At most eight bytes of a register or of the memory operand, or else a constant.
struct Operand {
  Register where = no_register;
  uint8_t size = 8;
  uint8_t scale = 1;  ///< Of an index.
  uint64_t offset = 0;
  uint64_t constant = 0;

  bool is_constant() const { return where == no_register; }
};

struct Derivation {
  enum class Kind : uint8_t {
    unknown,
    kept,        ///< The instruction leaves those bytes alone.
    copy,        ///< Of `left`, which gives the bytes from `skipped` on.
    choice,      ///< A copy of `left` or of `right`.
    arithmetic,  ///< `left`, `operation`, `right`, plus `displacement`, in `width` bytes.
    system_call,
  };
  enum class Operation : uint8_t {
    add,
    subtract,
    multiply,
    and_,
    or_,
    xor_,
    shift_left,
    shift_right,
    shift_signed,
    rotate_right
  };
  /// What the bytes that a copy does not give are.
  enum class Rest : uint8_t { zero, sign, other };

  Kind kind = Kind::unknown;
  Operand left, right;
  Operation operation = Operation::add;
  uint64_t displacement = 0;
  uint8_t width = 8;
  uint8_t skipped = 0;
  Rest rest = Rest::zero;
  bool is_stack_move = false;  ///< It is what a push, a pop, a call or a return does to rsp.
};

/// Those of its addresses too.
RegisterSet read_registers(const Instruction& instruction);
RegisterSet written_registers(const Instruction& instruction);
/// Such an instruction reaches no variable on the stack, though DWARF may say so while a function sets up its
/// frame.
inline bool moves_stack(const Instruction& instruction) {
  return (written_registers(instruction) & set_of(rsp)) != 0;
}

/// How the instruction makes `written`, which is part of a register or of the memory that it writes. If those
/// bytes come from several places, it is the first that is not a constant.
Derivation derive(const Instruction& instruction, const Operand& written);

struct MemoryOperand {
  Derivation address;  ///< Unknown if it has a segment's base or a vector of indexes.
  uint64_t size = 0;
  bool is_write = false;
};
/// The stack's and a string instruction's are among them.
std::vector<MemoryOperand> memory_operands(const Instruction& instruction);

/// What an instruction can go wrong with, besides its addresses.
struct Use {
  enum class Kind : uint8_t { other, return_, jump, division };
  Kind kind = Kind::other;
  Operand operand;  ///< The target, or the divisor.
};
Use use_of(const Instruction& instruction);

/// The registers and memory from which a comparison or an arithmetic instruction sets the flags.
std::vector<Operand> tested_operands(const Instruction& instruction);

/// Whether it loads the number of rt_sigreturn.
bool prepares_signal_return(const Instruction& instruction);

/// `no_register` for one that is neither general nor a vector.
Register from_dwarf(unsigned number);

}  // namespace weft::analysis::x86
