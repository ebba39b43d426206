#include "analysis/instructions/x86/byte_moves.hpp"

#include <algorithm>

namespace weft::analysis::x86 {
namespace {

constexpr uint64_t lane_bytes = 16;
constexpr ByteSource zero_byte = {ByteSource::Kind::zero};

bool is_any(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

ByteSource byte_of(const ZydisDecodedOperand* operand, uint64_t byte) {
  return {operand != nullptr ? ByteSource::Kind::operand : ByteSource::Kind::unknown, operand, byte};
}

/// What an instruction reads. In the older encodings, `first` is the target itself.
struct Inputs {
  const ZydisDecodedOperand *first, *last = nullptr;
  uint64_t immediate = 0;
};

Inputs inputs_of(const Decoded& decoded, const ZydisDecodedOperand& target) {
  Inputs inputs = {&target};
  for (const ZydisDecodedOperand& operand : decoded.visible()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      inputs.immediate = operand.imm.value.u;
    } else if (&operand != &target && operand.encoding != ZYDIS_OPERAND_ENCODING_MASK) {
      if (inputs.last != nullptr) inputs.first = inputs.last;
      inputs.last = &operand;
    }
  }
  return inputs;
}

/// The size that a name ends in: "pinsrq", "punpcklbw" without its last letter, "insertf64x2". 0 for none.
uint64_t element_bytes(std::string_view name) {
  static constexpr std::pair<std::string_view, uint64_t> endings[] = {
      {"32x8", 32}, {"64x4", 32}, {"32x4", 16}, {"64x2", 16}, {"128", 16}, {"32x2", 8}, {"ss", 4},
      {"ps", 4},    {"sd", 8},    {"pd", 8},    {"b", 1},     {"w", 2},    {"d", 4},    {"q", 8}};
  const auto* const found =
      std::ranges::find_if(endings, [&](const auto& ending) { return name.ends_with(ending.first); });
  return found != std::end(endings) ? found->second : 0;
}

ByteSource general_source(const Decoded& decoded, const ZydisDecodedOperand& target, uint64_t byte) {
  const std::string_view name = decoded.name;
  const auto operands = decoded.operands();
  const auto first_that = [&](auto is_wanted) {
    const auto found = std::ranges::find_if(operands, is_wanted);
    return found != operands.end() ? &*found : nullptr;
  };
  const auto* const other =
      first_that([&](const ZydisDecodedOperand& operand) { return &operand != &target; });
  const auto* const loaded = first_that([](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
  });
  const bool is_store = target.type == ZYDIS_OPERAND_TYPE_MEMORY;
  if (decoded.info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
    if (name.starts_with("stos") && is_store) return byte_of(other, byte % (other->size / 8));
    const bool is_load = name.starts_with("lods") && &target == operands.data();
    return is_load || is_store ? byte_of(loaded, byte) : ByteSource();
  }
  if (is_any(name, {"mov", "movnti", "xchg", "push"})) return byte_of(other, byte);
  if (is_any(name, {"pop", "leave"})) return byte_of(loaded, byte);
  // Afterwards rax equals what the memory held, whether or not the exchange was made.
  if (name == "cmpxchg") return byte_of(&operands[&target == operands.data() ? 1 : 0], byte);
  if (name == "xadd" && &target != operands.data()) return byte_of(other, byte);
  if (!is_any(name, {"movzx", "movsx", "movsxd", "cdqe", "cwde"})) return {};
  if (byte < other->size / 8U) return byte_of(other, byte);
  return name == "movzx" ? zero_byte : ByteSource{ByteSource::Kind::sign};
}

/// Moves of a scalar or a half to or from a vector.
ByteSource partial_source(std::string_view name, const Inputs& in, bool is_store, uint64_t byte) {
  const uint64_t size = element_bytes(name);
  if (is_any(name, {"movd", "movq"})) return byte < size ? byte_of(in.last, byte) : zero_byte;
  if (is_any(name, {"movss", "movsd"})) {
    if (byte < size) return byte_of(in.last, byte);
    return in.last->type == ZYDIS_OPERAND_TYPE_MEMORY ? zero_byte : byte_of(in.first, byte);
  }
  if (is_any(name, {"movlps", "movlpd"})) return byte_of(byte < 8 ? in.last : in.first, byte);
  if (is_any(name, {"movhps", "movhpd", "movlhps"})) {
    if (is_store) return byte_of(in.last, byte + 8);
    return byte < 8 ? byte_of(in.first, byte) : byte_of(in.last, byte - 8);
  }
  if (name == "movhlps") return byte < 8 ? byte_of(in.last, byte + 8) : byte_of(in.first, byte);
  if (size == 0) return {};
  if (name.starts_with("pbroadcast") || name.starts_with("broadcast")) return byte_of(in.last, byte % size);
  const uint64_t chosen = in.immediate * size;
  if (name.starts_with("pextr") || name.starts_with("extract"))
    return byte < size ? byte_of(in.last, chosen + byte) : zero_byte;
  if (name.starts_with("pinsr") || (name.starts_with("insert") && size >= lane_bytes))
    return byte - chosen < size ? byte_of(in.last, byte - chosen) : byte_of(in.first, byte);
  return {};
}

/// Shuffles whose pattern is in the instruction.
ByteSource shuffled_source(std::string_view name, const Inputs& in, uint64_t byte) {
  const uint64_t lane = byte / lane_bytes * lane_bytes, at = byte % lane_bytes;
  const auto selected = [&](uint64_t index) { return in.immediate >> 2 * index & 3; };
  if (name == "movddup") return byte_of(in.last, lane + at % 8);
  if (name.starts_with("punpck") || name.starts_with("unpck")) {
    const bool is_integer = name[0] == 'p';
    const uint64_t size = element_bytes(is_integer ? name.substr(0, 8) : name);
    const uint64_t half = name[is_integer ? 6 : 5] == 'h' ? 8 : 0;
    return byte_of(at / size % 2 == 0 ? in.first : in.last, lane + half + at / size / 2 * size + at % size);
  }
  if (name == "pshufd") return byte_of(in.last, lane + selected(at / 4) * 4 + at % 4);
  if (name == "pshuflw") return byte_of(in.last, at < 8 ? lane + selected(at / 2) * 2 + at % 2 : byte);
  if (name == "shufps") return byte_of(at < 8 ? in.first : in.last, lane + selected(at / 4) * 4 + at % 4);
  if (name == "shufpd")
    return byte_of(at < 8 ? in.first : in.last, lane + (in.immediate >> byte / 8 & 1) * 8 + at % 8);
  if (name != "palignr" || at + in.immediate >= 2 * lane_bytes) return {};
  return byte_of(at + in.immediate < lane_bytes ? in.last : in.first,
                 lane + (at + in.immediate) % lane_bytes);
}

}  // namespace

Decoded::Decoded(const Instruction& instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder,
                   instruction.is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                   instruction.is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
  if (ZYAN_FAILED(
          ZydisDecoderDecodeFull(&decoder, instruction.bytes.data(), instruction.bytes.size(), &info, all))) {
    info = {};
    return;
  }
  name = ZydisMnemonicGetString(info.mnemonic);
  if (name.starts_with('v')) name.remove_prefix(1);
}

Register register_of(ZydisRegister name) {
  if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_FLAGS) return flags;
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
    return static_cast<Register>(whole - ZYDIS_REGISTER_RAX);
  if (whole < ZYDIS_REGISTER_ZMM0 || whole > ZYDIS_REGISTER_ZMM31) return no_register;
  return static_cast<Register>(first_vector + whole - ZYDIS_REGISTER_ZMM0);
}

ByteSource source_of_byte(const Decoded& decoded, const ZydisDecodedOperand& target, uint64_t byte) {
  const std::string_view name = decoded.name;
  const Inputs in = inputs_of(decoded, target);
  const bool is_of_itself = in.last != nullptr && in.first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            in.last->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            in.first->reg.value == in.last->reg.value;
  if (is_of_itself && (name == "sub" || name.starts_with("xor") || name.starts_with("pxor")))
    return zero_byte;

  ByteSource source = general_source(decoded, target, byte);
  if (source.kind != ByteSource::Kind::unknown || in.last == nullptr) return source;
  if (name.starts_with("movdq") || name.starts_with("movnt") ||
      is_any(name, {"movups", "movaps", "movupd", "movapd", "lddqu"}))
    return byte_of(in.last, byte);
  // Which bytes a mask let through is not known.
  if (decoded.info.avx.mask.reg > ZYDIS_REGISTER_K0) return {};
  source = partial_source(name, in, target.type == ZYDIS_OPERAND_TYPE_MEMORY, byte);
  return source.kind != ByteSource::Kind::unknown ? source : shuffled_source(name, in, byte);
}

}  // namespace weft::analysis::x86
