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
  state_count_ = 0;
}

const NativeState& Assembler::state_at(uint32_t offset) const {
  const auto first_offset = [](const std::vector<NativeState>& chunk) { return chunk.front().offset; };
  const std::vector<NativeState>& chunk = std::ranges::upper_bound(states_, offset, {}, first_offset)[-1];
  return std::ranges::upper_bound(chunk, offset, {}, &NativeState::offset)[-1];
}

void Assembler::set_state(const NativeState& state) {
  NativeState placed = state;
  placed.offset = offset_;
  const bool replaces_latest = state_count_ != 0 && state_.offset == offset_;
  state_ = placed;
  if (replaces_latest) {
    states_.back().back() = placed;
    return;
  }
  if (state_count_++ % chunk_states == 0) states_.emplace_back().reserve(chunk_states);
  states_.back().push_back(placed);
}

void Assembler::point(Patch patch, uint32_t destination) const {
  const uint32_t displacement = destination - (patch.offset + 4);
  std::memcpy(data_ + patch.offset, &displacement, sizeof displacement);
}

void Assembler::align() {
  constexpr uint32_t alignment = 16;
  std::memset(data_ + offset_, trap_opcode, alignment);
  offset_ = (offset_ + alignment - 1) / alignment * alignment;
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
  constexpr uint32_t rounds_until_answered = 20'000;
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

  load(r10, offsetof(Slots, patience));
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
  const auto request = static_cast<uint32_t>(state_count_);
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
  data_[site] = jump_opcode;
}

void Assembler::unlink(uint32_t site) const { std::ranges::copy(five_byte_nop, data_ + site); }

}  // namespace weft::itrace::x86
