#include "itrace/x86/capture_emitter.hpp"

#include <algorithm>
#include <utility>

namespace weft::itrace::x86 {
namespace {

/// Emits an instruction with a register and a memory operand. The address needs a base or an index, or else
/// must fit in 32 bits.
void emit_with_memory(Assembler& code, bool is_wide, std::initializer_list<uint8_t> opcode, Register number,
                      const Address& address) {
  constexpr unsigned no_index = 4, no_base = 5, has_index_byte = 4;
  const unsigned base = address.base ? unsigned{*address.base} : no_base;
  const unsigned index = address.index ? unsigned{*address.index} : no_index;
  const auto displacement = static_cast<int32_t>(address.displacement);
  const unsigned mode = !address.base ? 0 : displacement == static_cast<int8_t>(displacement) ? 1 : 2;
  const bool needs_index_byte = !address.base || address.index || base % 8 == has_index_byte;
  if (address.segment != Address::Segment::flat)
    code.emit({static_cast<uint8_t>(address.segment == Address::Segment::fs ? 0x64 : 0x65)});
  code.emit({static_cast<uint8_t>((is_wide ? 0x48 : 0x40) | number / 8 << 2 | index / 8 << 1 | base / 8)});
  code.emit(opcode);
  code.emit(
      {static_cast<uint8_t>(mode << 6 | number % 8 << 3 | (needs_index_byte ? has_index_byte : base % 8))});
  if (needs_index_byte) code.emit({static_cast<uint8_t>(address.shift << 6 | index % 8 << 3 | base % 8)});
  mode == 1 ? code.emit({static_cast<uint8_t>(displacement)}) : code.emit_32(displacement);
}

void store_in_log(Assembler& code, uint32_t offset, Register number, bool is_wide = true) {
  emit_with_memory(code, is_wide, {0x89}, number, {.base = log_register, .displacement = offset});
}

/// Spills a register that is not among `used`.
Register spill_other(Assembler& code, uint16_t used) {
  constexpr Register candidates[] = {r9, r8, rdi, rsi};
  const Register number = *std::ranges::find_if(candidates, [&](Register candidate) {
    return ((used | code.state().spilled) & bit_of(candidate)) == 0;
  });
  code.spill(number);
  return number;
}

void copy_slot(Assembler& code, uint32_t slot, uint32_t offset) {
  const Register scratch = spill_other(code, 0);
  code.load(scratch, slot);
  store_in_log(code, offset, scratch);
  code.restore(scratch);
}

//   cmp [rax + 8], 1   ──►   mov [slot], r9;  mov r9, [rax + 8];  mov [r11 + ...], r9;  mov r9, [slot];  cmp
//   ...
void copy_memory(Assembler& code, const Capture& capture) {
  Address address = capture.address;
  const Register scratch = spill_other(code, address.registers());
  const bool is_absolute = address.registers() == 0 && address.displacement + (1U << 30) >= 1U << 31;
  std::optional<Register> pointer;
  if (is_absolute) {
    address.base = pointer = spill_other(code, 0);
    code.load_constant(*pointer, std::exchange(address.displacement, 0));
  } else if ((address.registers() & bit_of(log_register)) != 0) {
    pointer = spill_other(code, address.registers());
    code.load(*pointer, Assembler::slot_of(log_register));
    if (address.base == log_register) address.base = pointer;
    if (address.index == log_register) address.index = pointer;
  }
  code.change_state([](NativeState& state) { state.is_copying_memory = true; });
  for (unsigned done = 0; done < capture.size; done += 8, address.displacement += 8) {
    const unsigned size = capture.size - done;
    if (size >= 4) {
      emit_with_memory(code, size >= 8, {0x8b}, scratch, address);  // mov
    } else {
      emit_with_memory(code, false, {0x0f, static_cast<uint8_t>(size == 1 ? 0xb6 : 0xb7)}, scratch,
                       address);  // movzx
    }
    store_in_log(code, offset_of_word(capture.word) + done, scratch);
  }
  code.change_state([](NativeState& state) { state.is_copying_memory = false; });
  code.restore(scratch);
  if (pointer) code.restore(*pointer);
}

void copy_counter(Assembler& code, uint32_t offset) {
  code.spill(rax);
  code.spill(rdx);
  code.emit({0x0f, 0x31});  // rdtsc
  store_in_log(code, offset, rax, false);
  store_in_log(code, offset + 4, rdx, false);
  code.restore(rax);
  code.restore(rdx);
}

}  // namespace

void emit_capture(Assembler& code, const Capture& capture) {
  const uint32_t offset = offset_of_word(capture.word);
  code.load_log_position();
  switch (capture.source) {
    case Capture::Source::general_register:
      if (capture.number == log_register) return copy_slot(code, Assembler::slot_of(log_register), offset);
      return store_in_log(code, offset, static_cast<Register>(capture.number));
    case Capture::Source::memory:
      return copy_memory(code, capture);
    case Capture::Source::segment_base:
      return copy_slot(code,
                       capture.address.segment == Address::Segment::fs ? offsetof(Slots, fs_base)
                                                                       : offsetof(Slots, gs_base),
                       offset);
    case Capture::Source::mask_register:
      code.emit({0xc4, 0xc1, 0xf8, 0x91,
                 static_cast<uint8_t>(0x83 | capture.number << 3)});  // kmovq [r11 + ...], k
      return code.emit_32(offset);
    case Capture::Source::clock:
      return copy_counter(code, offset);
    case Capture::Source::target:
      return store_in_log(code, offset, r10);
  }
}

void emit_copy_record(Assembler& code, replay::RunId run, uint16_t words, uint64_t next) {
  const uint32_t record = offset_of_word(words + 1);
  const auto store_constant = [&](uint32_t offset, uint32_t value) {
    emit_with_memory(code, false, {0xc7}, rax, {.base = log_register, .displacement = offset});
    code.emit_32(value);
  };
  const auto point_rdi_at = [&](Address address) { emit_with_memory(code, true, {0x8d}, rdi, address); };
  for (const Register number : {rcx, rsi, rdi}) code.spill(number);
  code.prepare_trap();
  code.load(rsi, offsetof(Slots, repeat_destination));
  code.emit({0x48, 0xf7, 0xd6});              // not rsi
  code.emit({0x48, 0x8d, 0x7c, 0x37, 0x01});  // lea rdi, [rdi + rsi + 1]: the size
  code.emit({0x48, 0xf7, 0xd6});              // not rsi
  code.emit({0x0f, 0xb7, 0xcf});              // movzx ecx, di
  code.emit({0x48, 0xf7, 0xd1});              // not rcx
  code.emit({0x48, 0x8d, 0x4c, 0x39, 0x01});  // lea rcx, [rcx + rdi + 1]
  code.emit({0xe3, 0x01, 0xcc});              // jrcxz over an int3
  code.emit({0x89, 0xf9});                    // mov ecx, edi

  store_constant(0, run);
  store_constant(record, CopyRecord::first_word);
  store_in_log(code, record + offsetof(CopyRecord, size), rcx, false);
  store_in_log(code, record + offsetof(CopyRecord, destination), rsi);
  copy_slot(code, offsetof(Slots, repeat_source), record + offsetof(CopyRecord, source));
  point_rdi_at({.base = log_register, .displacement = record + sizeof(CopyRecord)});
  // What it read is what it wrote, even if the two overlap.
  code.change_state([](NativeState& state) { state.is_copying_memory = true; });
  code.emit({0xf3, 0xa4});  // rep movsb
  code.change_state([](NativeState& state) { state.is_copying_memory = false; });

  emit_with_memory(code, false, {0x8b}, rcx,
                   {.base = log_register, .displacement = record + offsetof(CopyRecord, size)});
  code.emit({0x8d, 0x89});  // lea ecx, [rcx + ...]
  code.emit_32(sizeof(CopyRecord) + CopyRecord::padding_bytes);
  code.emit({0xb1, 0x00});  // mov cl, 0
  point_rdi_at({.base = log_register, .index = rcx, .displacement = record});
  code.emit({0x88, 0x4f, 0xff});  // mov [rdi - 1], cl: faults if the log has no room for the padding
  code.emit({0x49, 0x89, 0xfb});  // mov r11, rdi
  code.set_state({.ip = next, .spilled = code.state().spilled});
  for (const Register number : {rcx, rsi, rdi}) code.restore(number);
}

void emit_counter_record(Assembler& code) {
  code.emit({0x41, 0xc7, 0x03});  // mov dword [r11], ...
  code.emit_32(counter_word);
  copy_counter(code, 4);
  code.emit({0x4d, 0x8d, 0x5b, 12});  // lea r11, [r11 + 12]
}

}  // namespace weft::itrace::x86
