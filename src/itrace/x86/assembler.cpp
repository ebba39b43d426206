#include "itrace/x86/assembler.hpp"

#include <algorithm>
#include <cstring>

namespace weft::itrace::x86 {
namespace {

constexpr uint8_t trap_opcode = 0xcc;
constexpr uint8_t jump_opcode = 0xe9;
constexpr uint8_t five_byte_nop[] = {0x0f, 0x1f, 0x44, 0x00, 0x00};

}  // namespace

void Assembler::clear() {
  offset_ = Arena::code_offset;
  states_.clear();
}

const NativeState& Assembler::state_at(uint32_t offset) const {
  return *(std::ranges::upper_bound(states_, offset, {}, &NativeState::offset) - 1);
}

void Assembler::set_state(const NativeState& state) {
  state_ = state;
  state_.offset = offset_;
  if (!states_.empty() && states_.back().offset == offset_) states_.pop_back();
  states_.push_back(state_);
}

void Assembler::emit(std::span<const uint8_t> bytes) {
  std::ranges::copy(bytes, arena_.data(offset_));
  offset_ += static_cast<uint32_t>(bytes.size());
}

void Assembler::emit_32(uint32_t value) { emit({reinterpret_cast<const uint8_t*>(&value), sizeof value}); }
void Assembler::emit_64(uint64_t value) { emit({reinterpret_cast<const uint8_t*>(&value), sizeof value}); }

Assembler::Patch Assembler::emit_relative(std::initializer_list<uint8_t> start) {
  emit(start);
  emit_32(0);
  return {offset_ - 4};
}

void Assembler::point(Patch patch, uint32_t destination) const {
  const uint32_t displacement = destination - (patch.offset + 4);
  std::memcpy(arena_.data(patch.offset), &displacement, sizeof displacement);
}

void Assembler::align() {
  while (offset_ % 16 != 0) emit({trap_opcode});
}

void Assembler::access_slot(uint8_t opcode, Register number, uint32_t slot_offset) {
  const uint8_t rex = number >= r8 ? 0x4c : 0x48;
  point(emit_relative({rex, opcode, static_cast<uint8_t>(0x05 | (number & 7) << 3)}), slot_offset);
}

void Assembler::load_constant(Register to, uint64_t value) {
  emit({static_cast<uint8_t>(to >= r8 ? 0x49 : 0x48), static_cast<uint8_t>(0xb8 | (to & 7))});
  emit_64(value);
}

void Assembler::spill(Register number) {
  store(slot_of(number), number);
  change_state([&](NativeState& state) { state.spilled |= bit_of(number); });
}

void Assembler::restore(Register number) {
  load(number, slot_of(number));
  change_state([&](NativeState& state) { state.spilled &= static_cast<uint16_t>(~bit_of(number)); });
}

void Assembler::load_log_position() {
  if (!state_.is_log_in_slot) return;
  spill(log_register);
  load(log_register, offsetof(Slots, log));
  change_state([](NativeState& state) { state.is_log_in_slot = false; });
}

void Assembler::restore_log_register() {
  if (state_.is_log_in_slot) return;
  store(offsetof(Slots, log), log_register);
  change_state([](NativeState& state) { state.is_log_in_slot = true; });
  restore(log_register);
}

void Assembler::store_counter(uint32_t slot_offset) {
  spill(rax);
  spill(rdx);
  emit({0x0f, 0x31});                                   // rdtsc
  point(emit_relative({0x89, 0x05}), slot_offset);      // mov [...], eax
  point(emit_relative({0x89, 0x15}), slot_offset + 4);  // mov [...], edx
  restore(rax);
  restore(rdx);
}

uint32_t Assembler::emit_asking_routine() {
  // A round takes some tens of nanoseconds. A tracer that is polling takes a request within two microseconds.
  constexpr uint32_t rounds_until_taken = 200, rounds_until_answered = 20'000;
  const auto wait = [&](uint32_t loop) {
    emit({0xf3, 0x90});              // pause
    emit({0x45, 0x8d, 0x52, 0xff});  // lea r10d, [r10 - 1]
    emit({0x44, 0x89, 0xd1});        // mov ecx, r10d
    emit({0xe3, 0x05});              // jrcxz over the jump
    point(emit_relative({0xe9}), loop);
    emit({trap_opcode});
  };
  asking_routine_ = offset_;
  set_state({.is_asking = true});
  store(slot_of(rsp), rsp);
  spill(rcx);
  spill(r10);
  load_constant(rcx, 0);
  store(offsetof(Slots, answer), rcx);
  point(emit_relative({0x8b, 0x0d}), offsetof(Slots, asking_site));  // mov ecx, [...]
  point(emit_relative({0x89, 0x0d}), offsetof(Slots, request));      // mov [...], ecx

  load_constant(r10, rounds_until_taken);
  const uint32_t until_taken = offset_;
  point(emit_relative({0x8b, 0x0d}), offsetof(Slots, request));  // mov ecx, [...]
  emit({0xe3, 0x11});                                            // jrcxz over the wait
  wait(until_taken);

  load_constant(r10, rounds_until_answered);
  const uint32_t until_answered = offset_;
  load(rcx, offsetof(Slots, answer));
  emit({0xe3, 0x05});  // jrcxz over the jump
  const Patch answered = emit_relative({jump_opcode});
  wait(until_answered);

  // No serialising instruction follows, as cpuid would trap in a virtual machine. The CPU cannot have run
  // ahead into new code, since only this jump leads there and it has never gone there before.
  point_here(answered);
  restore(rcx);
  restore(r10);
  point(emit_relative({0xff, 0x25}), offsetof(Slots, answer));  // jmp [...]
  const uint32_t trap = offset_;
  emit({trap_opcode});
  align();
  return trap;
}

void Assembler::emit_miss() {
  if (times_traps_) {
    prepare_trap();
    return emit({trap_opcode});
  }
  const auto request = static_cast<uint32_t>(states_.size());
  const Patch slot = emit_relative({0xc7, 0x05});  // mov dword [...], request
  point(slot, offsetof(Slots, asking_site) - sizeof request);
  emit_32(request);
  point(emit_relative({jump_opcode}), asking_routine_);
}

uint32_t Assembler::emit_link_site() {
  const uint32_t site = offset_;
  emit(five_byte_nop);
  emit_miss();
  return site;
}

void Assembler::link(uint32_t site, uint32_t destination) const {
  point({site + 1}, destination);
  *arena_.data(site) = jump_opcode;
}

void Assembler::unlink(uint32_t site) const { std::ranges::copy(five_byte_nop, arena_.data(site)); }

}  // namespace weft::itrace::x86
