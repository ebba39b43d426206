#include "replay/x86/disassemble.hpp"

#include <Zydis/Zydis.h>

namespace weft::replay::x86 {
namespace {

ZydisFormatter make_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const auto property : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                              ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, property, ZYDIS_PADDING_DISABLED);
  }
  return formatter;
}

}  // namespace

Disassembly disassemble(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit) {
  static const ZydisFormatter formatter = make_formatter();
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                   is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  char text[256];
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &instruction, operands)) ||
      ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &instruction, operands,
                                                  instruction.operand_count_visible, text, sizeof text,
                                                  address, nullptr))) {
    return {"(unknown)"};
  }
  Disassembly result = {text};
  if (instruction.raw.imm[0].is_relative != 0) {
    result.target = address + instruction.length + instruction.raw.imm[0].value.u;
  }
  return result;
}

}  // namespace weft::replay::x86
