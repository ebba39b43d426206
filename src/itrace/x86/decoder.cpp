#include "itrace/x86/decoder.hpp"

namespace weft::itrace::x86 {
namespace {

ZydisDecoder make_decoder(ZydisMachineMode mode, ZydisStackWidth width) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, mode, width);
  return decoder;
}

}  // namespace

bool Decoded::decode(std::span<const uint8_t> bytes, bool is_32_bit) {
  static const ZydisDecoder wide = make_decoder(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  static const ZydisDecoder narrow = make_decoder(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
  // Zydis mistakes some of the newest vector instructions for the Xeon Phi's MVEX encoding.
  return ZYAN_SUCCESS(ZydisDecoderDecodeFull(is_32_bit ? &narrow : &wide, bytes.data(), bytes.size(),
                                             &instruction, storage)) &&
         instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX;
}

std::optional<Register> general_register(ZydisRegister name) {
  if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15) return std::nullopt;
  return static_cast<Register>(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
                               ZYDIS_REGISTER_RAX);
}

}  // namespace weft::itrace::x86
