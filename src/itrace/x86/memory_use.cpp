#include "itrace/x86/memory_use.hpp"

#include <algorithm>
#include <bit>

#include "itrace/x86/decoder.hpp"

namespace weft::itrace::x86 {
namespace {

class MemoryUseFinder {
 public:
  MemoryUseFinder(const Instruction& instruction, const Decoded& decoded)
      : instruction_(instruction), decoded_(decoded.instruction), operands_(decoded.operands()) {}

  MemoryUse find() {
    use_.address_bytes = decoded_.address_width / 8;
    use_.sets_segment_base = is(ZYDIS_MNEMONIC_WRFSBASE) || is(ZYDIS_MNEMONIC_WRGSBASE);
    for (const ZydisDecodedOperand& operand : operands_) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_written(operand)) {
        use_.written_registers |= general_bit(operand.reg.value);
        use_.sets_segment_base |=
            operand.reg.value == ZYDIS_REGISTER_FS || operand.reg.value == ZYDIS_REGISTER_GS;
      }
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && is_accessed(operand)) add_accesses(operand);
    }
    find_assignment();
    if (use_.accesses.empty()) return std::move(use_);
    use_.is_atomic = (decoded_.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 || is(ZYDIS_MNEMONIC_XCHG);
    find_stack_use();
    find_values();
    find_form();
    return std::move(use_);
  }

 private:
  using Form = MemoryUse::Form;
  using Value = Access::Value;

  bool is(ZydisMnemonic mnemonic) const { return decoded_.mnemonic == mnemonic; }
  bool is(ZydisInstructionCategory category) const { return decoded_.meta.category == category; }
  static uint8_t number_of(ZydisRegister name) { return ZydisRegisterGetId(name); }

  /// Address computations and hints to the cache are not accesses.
  bool is_accessed(const ZydisDecodedOperand& operand) const {
    return (operand.mem.type == ZYDIS_MEMOP_TYPE_MEM || operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) &&
           operand.size != 0 && !is(ZYDIS_CATEGORY_WIDENOP) && !is(ZYDIS_CATEGORY_NOP) &&
           !is(ZYDIS_CATEGORY_PREFETCH) && !is(ZYDIS_CATEGORY_PREFETCHWT1) && !is(ZYDIS_CATEGORY_MPX) &&
           !is(ZYDIS_MNEMONIC_CLFLUSH) && !is(ZYDIS_MNEMONIC_CLFLUSHOPT) && !is(ZYDIS_MNEMONIC_CLWB) &&
           !is(ZYDIS_MNEMONIC_CLDEMOTE);
  }

  /// The register, if the operand is the low bytes of a general one.
  std::optional<Register> low_register(size_t number) const {
    if (number >= operands_.size() || operands_[number].type != ZYDIS_OPERAND_TYPE_REGISTER)
      return std::nullopt;
    const ZydisRegister name = operands_[number].reg.value;
    return name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? std::nullopt : general_register(name);
  }

  Address address_of(const ZydisDecodedOperand& operand) const {
    Address address = {
        .base = general_register(operand.mem.base),
        .index = general_register(operand.mem.index),
        .shift = static_cast<uint8_t>(std::countr_zero(std::max<unsigned>(operand.mem.scale, 1))),
        .displacement = static_cast<uint64_t>(operand.mem.disp.value)};
    if (operand.mem.base == ZYDIS_REGISTER_RIP || operand.mem.base == ZYDIS_REGISTER_EIP)
      address.displacement += instruction_.end();
    if (operand.mem.segment == ZYDIS_REGISTER_FS) address.segment = Address::Segment::fs;
    if (operand.mem.segment == ZYDIS_REGISTER_GS) address.segment = Address::Segment::gs;
    return address;
  }

  void add_accesses(const ZydisDecodedOperand& operand) {
    memory_ = &operand;
    Access access = {.address = address_of(operand), .size = operand.size / 8U};
    if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
      // Zydis does not say that cmps and scas move their pointers.
      use_.written_registers |= access.address.registers();
      if (access.address.base == rsp) {
        if (is_written(operand)) access.address.displacement -= access.size;
        // An address-size prefix, which linkers put on calls as padding, does not apply to the stack.
        if (operands_[0].type != ZYDIS_OPERAND_TYPE_MEMORY || operands_.data() == &operand)
          use_.address_bytes = decoded_.stack_width / 8;
      }
    } else if (is(ZYDIS_MNEMONIC_POP) && access.address.base == rsp) {
      access.address.displacement += access.size;
    }
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0)
      use_.accesses.insert(std::ranges::find(use_.accesses, true, &Access::is_write), access);
    access.is_write = true;
    if (is_written(operand)) use_.accesses.push_back(access);
  }

  void find_assignment() {
    const std::optional<Register> target = low_register(0);
    if (!target || decoded_.operand_count_visible != 2 || operands_[0].size < 32) return;
    const bool is_whole = operands_[0].size == 64;
    const ZydisDecodedOperand& source = operands_[1];
    if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      const uint64_t value = source.imm.value.u;
      if (is(ZYDIS_MNEMONIC_MOV))
        use_.assignment = {*target, {}, is_whole ? value : static_cast<uint32_t>(value)};
      if (is(ZYDIS_MNEMONIC_ADD) && is_whole) use_.assignment = {*target, target, value};
      if (is(ZYDIS_MNEMONIC_SUB) && is_whole) use_.assignment = {*target, target, -value};
    } else if (is(ZYDIS_MNEMONIC_XOR) && low_register(1) == target) {
      use_.assignment = {*target, {}, 0};
    } else if (is(ZYDIS_MNEMONIC_MOV) && is_whole && low_register(1)) {
      use_.assignment = {*target, low_register(1), 0};
    } else if (is(ZYDIS_MNEMONIC_LEA) && is_whole && use_.address_bytes == 8) {
      if (const Address address = address_of(source); !address.index)
        use_.assignment = {*target, address.base, address.displacement};
    }
  }

  void find_stack_use() {
    const uint64_t size = use_.accesses.back().size;
    if (is(ZYDIS_CATEGORY_PUSH) || is(ZYDIS_MNEMONIC_CALL)) use_.assignment = {rsp, rsp, -size};
    if (is(ZYDIS_MNEMONIC_POP) && low_register(0) != rsp) use_.assignment = {rsp, rsp, size};
    if (is(ZYDIS_MNEMONIC_RET)) use_.assignment = {rsp, rsp, size + instruction_.popped_bytes};
    if (is(ZYDIS_MNEMONIC_LEAVE)) use_.assignment = {rsp, rbp, size};
    if (!is(ZYDIS_MNEMONIC_ENTER)) return;
    // A nested frame also gets a copy of each outer frame's pointer, and its own.
    const auto level = static_cast<uint32_t>(operands_[1].imm.value.u % 32);
    use_.accesses[0].address.displacement -= level * size;
    use_.accesses[0].size *= level + 1;
    const auto copied = static_cast<uint32_t>((std::max(level, 1U) - 1) * size);
    if (copied != 0)
      use_.accesses.insert(use_.accesses.begin(),
                           {.address = {.base = rbp, .displacement = -uint64_t{copied}}, .size = copied});
  }

  static void take_from(Access& access, Value value, std::optional<Register> source) {
    if (!source) return;
    access.value = value;
    access.source = *source;
  }

  void take_from_operand(Access& write, size_t number) const {
    if (operands_[number].type == ZYDIS_OPERAND_TYPE_MEMORY) write.value = Value::read;
    take_from(write, Value::register_before, low_register(number));
    if (operands_[number].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return;
    write.value = Value::constant;
    write.constant = operands_[number].imm.value.u;
  }

  void find_values() {
    Access& first = use_.accesses.front();
    Access& last = use_.accesses.back();
    if (instruction_.is_indirect()) first.value = Value::target;
    if (instruction_.kind == Instruction::Kind::call ||
        instruction_.kind == Instruction::Kind::indirect_call) {
      last.value = Value::constant;
      last.constant = instruction_.end();
    }
    if (is(ZYDIS_CATEGORY_STRINGOP) && last.is_write) take_from_operand(last, 1);
    switch (decoded_.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVZX:
      case ZYDIS_MNEMONIC_MOVSX:
      case ZYDIS_MNEMONIC_MOVSXD:
      case ZYDIS_MNEMONIC_MOVNTI:
        return first.is_write ? take_from_operand(first, 1)
                              : take_from(first, Value::register_after, low_register(0));
      case ZYDIS_MNEMONIC_PUSH:
        return take_from_operand(last, 0);
      case ZYDIS_MNEMONIC_POP:
        if (last.is_write) last.value = Value::read;
        return take_from(first, Value::register_after, low_register(0));
      case ZYDIS_MNEMONIC_LEAVE:
        return take_from(first, Value::register_after, rbp);
      case ZYDIS_MNEMONIC_XCHG:
      case ZYDIS_MNEMONIC_XADD:
        take_from(first, Value::register_after, low_register(1));
        return take_from(last, is(ZYDIS_MNEMONIC_XADD) ? Value::sum : Value::register_before,
                         low_register(1));
      case ZYDIS_MNEMONIC_CMPXCHG:
        take_from(first, Value::register_after, rax);
        return take_from(last, Value::register_before, low_register(1));
      default:
        return;
    }
  }

  void find_form() {
    if (instruction_.is_repeated && is(ZYDIS_CATEGORY_STRINGOP)) use_.form = Form::repeated;
    if (is(ZYDIS_MNEMONIC_CMPXCHG) || is(ZYDIS_MNEMONIC_CMPXCHG8B) || is(ZYDIS_MNEMONIC_CMPXCHG16B))
      use_.form = Form::compare_exchange;
    if (is(ZYDIS_MNEMONIC_XLAT)) use_.form = Form::table;
    if (is(ZYDIS_CATEGORY_XSAVE) || is(ZYDIS_CATEGORY_XSAVEOPT)) {
      use_.form = is(ZYDIS_MNEMONIC_XSAVEC) || is(ZYDIS_MNEMONIC_XSAVEC64) ? Form::compacted_state
                                                                           : Form::saved_state;
    }
    const bool tests_bit =
        is(ZYDIS_MNEMONIC_BT) || is(ZYDIS_MNEMONIC_BTS) || is(ZYDIS_MNEMONIC_BTR) || is(ZYDIS_MNEMONIC_BTC);
    if (const std::optional<Register> offset = low_register(1); offset && tests_bit) {
      use_.form = Form::bit_offset;
      use_.selector = *offset;
    }
    use_.element_bytes = static_cast<uint8_t>(memory_->element_size / 8);
    if (decoded_.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && decoded_.avx.mask.reg > ZYDIS_REGISTER_K0)
      find_mask_register();
    if (memory_->mem.type == ZYDIS_MEMOP_TYPE_VSIB) return find_gather();
    const bool masks_bytes =
        is(ZYDIS_MNEMONIC_MASKMOVDQU) || is(ZYDIS_MNEMONIC_VMASKMOVDQU) || is(ZYDIS_MNEMONIC_MASKMOVQ);
    if (masks_bytes || is(ZYDIS_MNEMONIC_VMASKMOVPS) || is(ZYDIS_MNEMONIC_VMASKMOVPD) ||
        is(ZYDIS_MNEMONIC_VPMASKMOVD) || is(ZYDIS_MNEMONIC_VPMASKMOVQ)) {
      use_.form = is(ZYDIS_MNEMONIC_MASKMOVQ) ? Form::mmx_masked : Form::sign_masked;
      use_.selector = number_of(operands_[1].reg.value);
      if (masks_bytes) use_.element_bytes = 1;
    }
  }

  void find_mask_register() {
    use_.has_mask_register = true;
    use_.selector = number_of(decoded_.avx.mask.reg);
    // The other classes, such as permutations, read their whole operand whatever the mask is.
    constexpr ZydisExceptionClass masking[] = {ZYDIS_EXCEPTION_CLASS_E1,  ZYDIS_EXCEPTION_CLASS_E2,
                                               ZYDIS_EXCEPTION_CLASS_E3,  ZYDIS_EXCEPTION_CLASS_E4,
                                               ZYDIS_EXCEPTION_CLASS_E5,  ZYDIS_EXCEPTION_CLASS_E6,
                                               ZYDIS_EXCEPTION_CLASS_E10, ZYDIS_EXCEPTION_CLASS_E11};
    const bool is_masked =
        is_written(*memory_) || (std::ranges::count(masking, decoded_.meta.exception_class) != 0 &&
                                 decoded_.avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID);
    if (!is_masked || use_.element_bytes == 0) return;
    use_.form = is(ZYDIS_CATEGORY_COMPRESS) || is(ZYDIS_CATEGORY_EXPAND) ? Form::compressed : Form::masked;
    // The mask has a bit for each element of the result, which may be made of several from memory.
    if (const unsigned results = operands_[0].element_count; results != 0 && results < memory_->element_count)
      use_.element_bytes = static_cast<uint8_t>(memory_->size / 8 / results);
  }

  void find_gather() {
    use_.form = Form::gathered;
    if (!use_.has_mask_register) use_.selector = number_of(operands_[2].reg.value);
    use_.index_vector = number_of(memory_->mem.index);
    use_.index_bytes = decoded_.opcode % 2 == 0 ? 4 : 8;
    use_.index_count =
        static_cast<uint8_t>(decoded_.avx.vector_length / 8 / std::max(use_.index_bytes, use_.element_bytes));
  }

  const Instruction& instruction_;
  const ZydisDecodedInstruction& decoded_;
  Operands operands_;
  const ZydisDecodedOperand* memory_ = nullptr;  ///< The last operand that is accessed.
  MemoryUse use_;
};

}  // namespace

MemoryUse find_memory_use(const Instruction& instruction, bool is_32_bit) {
  Decoded decoded;
  return decoded.decode(instruction.bytes(), is_32_bit) ? MemoryUseFinder(instruction, decoded).find()
                                                        : MemoryUse();
}

}  // namespace weft::itrace::x86
