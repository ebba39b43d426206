#pragma once

#include <vector>

#include "itrace/x86/instruction.hpp"

namespace weft::itrace::x86 {

struct Address {
  enum class Segment : uint8_t { flat, fs, gs };

  Segment segment = Segment::flat;
  std::optional<Register> base, index;
  uint8_t shift = 0;          ///< Of the index.
  uint64_t displacement = 0;  ///< For a RIP-relative operand, the whole address.

  uint16_t registers() const { return (base ? bit_of(*base) : 0) | (index ? bit_of(*index) : 0); }
};

/// One read or write of an instruction. Its address is in terms of the registers before the instruction.
struct Access {
  /// Where its value can be seen. Registers are preferred, since another thread can change memory.
  enum class Value : uint8_t {
    memory,  ///< Before a read, and after a write.
    register_before,
    register_after,
    constant,
    target,  ///< It is where the instruction goes.
    read,    ///< It is what the instruction read.
    sum,     ///< What the instruction read, plus the register before.
  };

  bool is_write = false;
  Address address;
  uint32_t size = 0;
  Value value = Value::memory;
  Register source = rax;
  uint64_t constant = 0;
};

/// How an instruction uses memory.
struct MemoryUse {
  enum class Form : uint8_t {
    plain,
    compare_exchange,  ///< It writes only if it sets the zero flag.
    masked,            ///< By an AVX-512 mask register.
    // The translator leaves the following to single-stepping, except a fill or a copy.
    compressed,   ///< It accesses as many adjacent elements as the mask register has bits set.
    sign_masked,  ///< By the signs of the elements of a vector register.
    mmx_masked,
    gathered,  ///< A gather or scatter, under either kind of mask.
    repeated,
    bit_offset,   ///< bt and its like, where `selector` can reach beyond the operand.
    table,        ///< xlat
    saved_state,  ///< xsave and xrstor, whose size depends on edx:eax.
    compacted_state,
  };
  /// target = source + offset, in all 64 bits.
  struct Assignment {
    Register target;
    std::optional<Register> source;
    uint64_t offset = 0;
  };

  std::vector<Access> accesses;  ///< Reads first.
  Form form = Form::plain;
  uint8_t address_bytes = 8;
  bool is_atomic = false;
  bool sets_segment_base = false;

  uint8_t selector = 0;  ///< The number of the register with the mask or the bit offset.
  bool has_mask_register = false;
  uint8_t element_bytes = 0;
  uint8_t index_vector = 0, index_bytes = 0, index_count = 0;  ///< Of a gather.

  uint16_t written_registers = 0;
  /// The change to one of `written_registers`, if it is that simple.
  std::optional<Assignment> assignment;

  /// Whether it is a `rep stos`.
  bool is_fill() const { return form == Form::repeated && accesses.size() == 1 && accesses[0].is_write; }
  /// Whether it is a `rep movs`.
  bool is_copy() const { return form == Form::repeated && accesses.size() == 2 && accesses[1].is_write; }
};

/// Has no accesses if the instruction is not known.
MemoryUse find_memory_use(const Instruction& instruction, bool is_32_bit);

}  // namespace weft::itrace::x86
