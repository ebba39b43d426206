#include "capture/probes/x86/callers.hpp"

#include <elf.h>

#include "base/bytes.hpp"

namespace weft::capture {
namespace {

constexpr size_t max_calls = 32;
constexpr char call_opcode = '\xe8';
constexpr char padding_prefix = '\x67';
constexpr size_t call_bytes = 1 + sizeof(int32_t);

bool reads_result(const CodeMap& code, uint64_t address) {
  for (int count = 0; count < 32; ++count) {
    const std::optional<Instruction> instruction = code.decode(address);
    if (!instruction || instruction->is_call()) return false;
    // These name the register without needing what it holds.
    const bool ignores_value =
        instruction->is_padding() || instruction->mnemonic == ZYDIS_MNEMONIC_PUSH ||
        ((instruction->mnemonic == ZYDIS_MNEMONIC_XOR || instruction->mnemonic == ZYDIS_MNEMONIC_SBB) &&
         instruction->operands[0].reg.value == instruction->operands[1].reg.value);
    if (instruction->reads(unwind::rax) && !ignores_value) return true;
    if (instruction->writes(unwind::rax)) return false;
    const std::optional<uint64_t> next =
        instruction->falls_through() ? instruction->next() : instruction->target();
    if (!next) return false;
    address = *next;
  }
  return false;
}

}  // namespace

std::vector<DirectCall> find_direct_calls(CodeMap& code, uint64_t function) {
  std::vector<DirectCall> calls;
  ControlFlow caller;
  for (const symbols::ElfFile::Segment& segment : code.binary().file().segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
    const std::string_view bytes = code.binary().file().bytes_at(segment.address);
    for (size_t at = 0; (at = bytes.find(call_opcode, at)) < bytes.size() && at + call_bytes <= bytes.size();
         ++at) {
      uint64_t address = segment.address + at;
      const uint64_t back = address + call_bytes;
      if (back + load<int32_t>(&bytes[at + 1]) != function) continue;
      // The bytes may be data, or parts of other instructions, so the caller's control flow must confirm
      // them. A cold part is skipped, since only its parent function shows which of its instructions are jump
      // targets.
      const std::optional<AddressRange> part = code.part_at(address);
      if (!part || code.has_frame(part->begin) || code.is_cold(address)) continue;
      if (caller.start != part->begin) caller = find_control_flow(code, part->begin);
      // When the linker relaxes an indirect call to a direct one, it pads it with a prefix.
      if (!caller.instructions.contains(address) && at > 0 && bytes[at - 1] == padding_prefix) --address;
      if (!caller.instructions.contains(address) || code.decode(address)->target() != function ||
          !caller.instructions.contains(back))
        continue;
      const bool can_probe_return =
          !caller.has_unknown_bytes && !caller.labels.contains(back) && code.decode(back)->can_be_probed();
      calls.push_back({address, back, can_probe_return, reads_result(code, back)});
      if (calls.size() == max_calls) return calls;
    }
  }
  return calls;
}

}  // namespace weft::capture
