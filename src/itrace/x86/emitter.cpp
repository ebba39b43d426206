// The rules for rewriting instructions. Added instructions are given as bytes, with their assembly beside
// them. The program's instructions are copied and patched, never re-encoded, so their encoding is kept.

#include "itrace/x86/emitter.hpp"

#include <algorithm>
#include <cstring>

#include "itrace/x86/capture_emitter.hpp"

namespace weft::itrace::x86 {
namespace {

using Kind = Instruction::Kind;
using Step = FragmentPlan::Step;
using Patch = Assembler::Patch;

constexpr NativeState in_lookup = {.spilled = bit_of(log_register) | bit_of(rcx) | bit_of(r10),
                                   .transfer = Transfer::indirect};

/// Falls through if r10 equals `value`, and jumps otherwise. It uses jrcxz, which needs no flags.
Patch jump_unless_r10_is(Assembler& code, uint64_t value) {
  code.load_constant(rcx, -value);
  code.emit({0x4a, 0x8d, 0x0c, 0x11});  // lea rcx, [rcx + r10]
  code.emit({0xe3, 0x05});              // jrcxz over the jump
  return code.emit_relative({0xe9});
}

/// Traps if the stack pointer lies between the two bounds in the slots.
void emit_stack_guard(Assembler& code) {
  const auto clear_rcx_if_at_least = [&](uint32_t slot) {
    code.load(rcx, slot);
    code.emit({0x48, 0x8d, 0x0c, 0x0c});  // lea rcx, [rsp + rcx]
    code.emit({0x48, 0x0f, 0xc9});        // bswap rcx
    code.emit({0x0f, 0xb6, 0xc9});        // movzx ecx, cl
  };
  code.prepare_trap();
  clear_rcx_if_at_least(offsetof(Slots, minus_stack_begin));
  code.emit({0xe3, 0x05});  // jrcxz over the jump
  const Patch below = code.emit_relative({0xe9});
  clear_rcx_if_at_least(offsetof(Slots, minus_stack_end));
  code.emit({0xe3, 0x01, 0xcc});  // jrcxz over an int3
  code.point_here(below);
}

class FragmentEmitter {
 public:
  FragmentEmitter(Assembler& code, const FragmentPlan& plan) : code_(code), plan_(plan) {}

  std::vector<Exit> emit() {
    code_.set_state({.ip = plan_.steps.front().instruction.address});
    if (code_.times_traps()) emit_log_check();
    if (plan_.is_mutable) emit_code_check();
    if (plan_.starts_with_counter) emit_counter_record(code_);
    for (const Step& step : plan_.steps) {
      for (const Capture& capture : step.captures.before) {
        if (capture.source != Capture::Source::target) emit_capture(code_, capture);
      }
      words_ = step.words;
      emit_step(step);
      if (!step.captures.after) continue;
      emit_capture(code_, *step.captures.after);
      code_.change_state([](NativeState& state) { state.unlogged = NativeState::Unlogged::nothing; });
    }
    if (plan_.steps.back().captures.is_copy) {
      exits_.push_back({code_.emit_link_site(), code_.state().ip});
    } else if (plan_.steps.back().next != 0) {
      emit_direct_exit();
    }
    for (const SideExit& side_exit : side_exits_) {
      code_.point_here(side_exit.patch);
      code_.set_state(side_exit.state);
      words_ = side_exit.words;
      side_exit.mispredicted_transfer != nullptr ? emit_indirect_exit(*side_exit.mispredicted_transfer)
                                                 : emit_direct_exit();
    }
    if (full_log_) {
      code_.point_here(*full_log_);
      code_.set_state({.ip = plan_.steps.front().instruction.address,
                       .spilled = bit_of(log_register) | bit_of(rcx),
                       .is_checking_log = true});
      code_.prepare_trap();
      code_.emit({0xcc});
    }
    for (const auto& [patch, value] : constants_) {
      code_.point_here(patch);
      code_.emit_64(value);
    }
    code_.align();
    return std::move(exits_);
  }

 private:
  /// An exit whose code is emitted out of line, after the fragment's main path.
  struct SideExit {
    Patch patch;
    NativeState state;
    uint16_t words;
    const Step* mispredicted_transfer = nullptr;
  };

  NativeState after(const Step& step, uint64_t ip) const {
    NativeState state = code_.state();
    state.ip = ip;
    state.run = step.run;
    ++state.executed;
    if (const std::optional<Capture>& capture = step.captures.after) {
      state.unlogged = capture->source == Capture::Source::memory ? NativeState::Unlogged::memory
                                                                  : NativeState::Unlogged::general_register;
      state.unlogged_register = static_cast<Register>(capture->number);
    }
    return state;
  }
  void complete(const Step& step) { code_.set_state(after(step, step.next)); }

  void emit_step(const Step& step) {
    const Instruction& instruction = step.instruction;
    if ((instruction.registers & bit_of(log_register)) != 0 && instruction.kind != Kind::system_call)
      code_.restore_log_register();
    switch (instruction.kind) {
      case Kind::plain:
        if (instruction.is_rip_relative) return emit_rip_relative(step);
        if (step.captures.is_fill || step.captures.is_copy) return emit_repeated(step);
        code_.emit(instruction.bytes());
        return complete(step);
      case Kind::call:
        push_return_address(instruction);
        return complete(step);
      case Kind::branch:
      case Kind::counted_branch:
        return emit_branch(step);
      case Kind::return_:
      case Kind::indirect_jump:
      case Kind::indirect_call:
        return emit_indirect(step);
      case Kind::system_call:
        return emit_system_call(step);
      default:
        return complete(step);
    }
  }

  //   add [rip + d], 1   ──►   mov [slot], rsi;  mov rsi, ADDRESS;  add [rsi + 0], 1;  mov rsi, [slot]
  void emit_rip_relative(const Step& step) {
    const Instruction& instruction = step.instruction;
    auto bytes = instruction.storage;
    uint8_t& modrm = bytes[instruction.modrm_offset];
    if (instruction.is_address_load) {
      code_.load_constant(static_cast<Register>((modrm >> 3 & 7) | (instruction.rex & 4) << 1),
                          instruction.target);
      return complete(step);
    }
    // Candidates for a scratch register. No instruction uses all six of a list.
    constexpr Register low[] = {rsi, rdi, rbx, rcx, rdx, rax};
    constexpr Register high[] = {r14, r15, r10, r9, r8, r13};
    const Register base = *std::ranges::find_if(instruction.extends_base ? high : low, [&](Register number) {
      return (instruction.registers & bit_of(number)) == 0;
    });
    modrm = static_cast<uint8_t>(0x80 | (modrm & 0x38) | (base & 7));
    std::fill_n(&modrm + 1, 4, 0);
    code_.spill(base);
    code_.load_constant(base, instruction.target);
    code_.emit({bytes.data(), instruction.length});
    complete(step);
    code_.restore(base);
  }

  void emit_repeated(const Step& step) {
    code_.load_log_position();
    code_.store(offsetof(Slots, repeat_destination), rdi);
    code_.store(offsetof(Slots, repeat_source), rsi);
    code_.store(offsetof(Slots, repeat_count), rcx);
    const NativeState done = after(step, step.next);
    code_.change_state([](NativeState& state) { state.is_repeating = true; });
    code_.emit(step.instruction.bytes());
    step.captures.is_copy ? emit_copy_record(code_, step.run, words_, step.next) : code_.set_state(done);
  }

  //   call f   ──►   push [ORIGINAL RETURN ADDRESS];  f's instructions
  void push_return_address(const Instruction& call) {
    if (call.end() <= INT32_MAX) {
      code_.emit({0x68});
      code_.emit_32(static_cast<uint32_t>(call.end()));
    } else {
      constants_.emplace_back(code_.emit_relative({0xff, 0x35}), call.end());
    }
  }

  //   jne there   ──►   jne side;  ...    side: mov [r11], RUN;  lea r11, [r11 + 4];  jmp there
  //   loop there  ──►   loop taken;  jmp on;  taken: jmp side;  on: ...
  void emit_branch(const Step& step) {
    const Instruction& instruction = step.instruction;
    if (instruction.kind == Kind::branch) {
      const bool follows_target = step.next != instruction.end();
      const auto opcode =
          static_cast<uint8_t>(0x80 | ((instruction.opcode & 0xf) ^ (follows_target ? 1 : 0)));
      side_exits_.push_back({code_.emit_relative({0x0f, opcode}),
                             after(step, follows_target ? instruction.end() : instruction.target), words_});
      return complete(step);
    }
    const NativeState taken = after(step, instruction.target);
    const NativeState not_taken = after(step, instruction.end());
    code_.emit(instruction.bytes().first(instruction.length - 1));
    code_.emit({0x02});
    code_.set_state(not_taken);
    code_.emit({0xeb, 0x05});
    code_.set_state(taken);
    side_exits_.push_back({code_.emit_relative({0xe9}), taken, words_});
    code_.set_state(not_taken);
  }

  /// Emits `mov r10, OPERAND` for an indirect transfer, keeping its segment prefix, address size and
  /// addressing mode.
  void load_target(const Instruction& instruction) {
    if (instruction.kind == Kind::return_) return code_.emit({0x4c, 0x8b, 0x14, 0x24});  // mov r10, [rsp]
    if (instruction.is_rip_relative) code_.load_constant(r10, instruction.target);
    for (const uint8_t prefix : instruction.bytes().first(instruction.prefix_count)) {
      if (prefix == 0x64 || prefix == 0x65 || prefix == 0x67) code_.emit({prefix});
    }
    if (instruction.is_rip_relative) return code_.emit({0x4d, 0x8b, 0x12});  // mov r10, [r10]
    const auto modrm = static_cast<uint8_t>((instruction.storage[instruction.modrm_offset] & 0xc7) | 0x10);
    code_.emit({static_cast<uint8_t>(0x4c | (instruction.rex & 3)), 0x8b, modrm});
    code_.emit(instruction.bytes().subspan(instruction.modrm_offset + 1));
  }

  /// Emits an indirect transfer's push or pop.
  void change_stack(const Instruction& instruction) {
    if (instruction.kind == Kind::indirect_call) push_return_address(instruction);
    if (instruction.kind != Kind::return_) return;
    code_.emit({0x48, 0x8d, 0xa4, 0x24});  // lea rsp, [rsp + ...]
    code_.emit_32(8U + instruction.popped_bytes);
  }

  //   ret, to a call in this fragment   ──►   if ([rsp] != RETURN ADDRESS) goto side;  lea rsp, [rsp + 8]
  //   call rax, with a usual target     ──►   if (rax != TARGET) goto side;  push [RETURN ADDRESS]
  void emit_indirect(const Step& step) {
    code_.spill(rcx);
    code_.spill(r10);
    load_target(step.instruction);
    for (const Capture& capture : step.captures.before) {
      if (capture.source == Capture::Source::target) emit_capture(code_, capture);
    }
    if (step.next == 0) return emit_indirect_exit(step);
    side_exits_.push_back({jump_unless_r10_is(code_, step.next), code_.state(), words_, &step});
    code_.restore(rcx);
    code_.restore(r10);
    change_stack(step.instruction);
    complete(step);
  }

  //   ret, jmp rax, call [rbx]   ──►   (the pop or push);  log the run;  jmp [lookup table + 8 * (TARGET &
  //   0xffff)]
  void emit_indirect_exit(const Step& step) {
    code_.store(offsetof(Slots, target), r10);
    change_stack(step.instruction);
    NativeState state = after(step, 0);
    state.transfer = step.transfer;
    code_.set_state(state);
    emit_log();
    if (is_switch(step.transfer)) emit_stack_guard(code_);
    code_.emit({0x41, 0x0f, 0xb7, 0xca});  // movzx ecx, r10w
    code_.load_address(r10, Arena::lookup_offset);
    code_.emit({0x41, 0xff, 0x24, 0xca});  // jmp [r10 + 8 * rcx]
  }

  //   syscall   ──►   read the counter;  trap unless the table allows it;  syscall;  mov rcx, NEXT;  log both
  void emit_system_call(const Step& step) {
    code_.load_log_position();
    code_.store_counter(offsetof(Slots, counter));
    code_.spill(rcx);
    code_.spill(r10);
    code_.load(r10, offsetof(Slots, system_calls));
    code_.emit({0x0f, 0xb7, 0xc8});              // movzx ecx, ax
    code_.emit({0x41, 0x0f, 0xb6, 0x0c, 0x0a});  // movzx ecx, byte [r10 + rcx]
    code_.change_state([](NativeState& state) { state.is_checking_call = true; });
    code_.emit({0xe3, 0x02, 0xeb, 0x01, 0xcc});  // jrcxz to an int3
    code_.change_state([](NativeState& state) { state.is_checking_call = false; });
    code_.restore(rcx);
    code_.restore(r10);
    code_.restore_log_register();

    code_.emit({0x0f, 0x05});
    NativeState state = after(step, step.next);
    state.has_wrong_rcx = state.is_counter_unlogged = true;
    code_.set_state(state);
    code_.load_log_position();
    code_.emit({0x41, 0xc7, 0x83});  // mov dword [r11 + ...], ...
    code_.emit_32(offset_of_word(words_ + 1));
    code_.emit_32(counter_word);
    code_.load(rcx, offsetof(Slots, counter));
    code_.emit({0x49, 0x89, 0x8b});  // mov [r11 + ...], rcx
    code_.emit_32(offset_of_word(words_ + 1) + 4);
    code_.load_constant(rcx, step.next);
  }

  /// Emits code that appends the present run to the log. If the log is full, the store faults on the guard
  /// page.
  void emit_log() {
    code_.load_log_position();
    code_.emit({0x41, 0xc7, 0x03});  // mov dword [r11], ...
    code_.emit_32(code_.state().run);
    const uint32_t size = offset_of_word(words_ + 1) + (code_.state().is_counter_unlogged ? 12 : 0);
    // lea r11, [r11 + ...]
    code_.emit({0x4d, 0x8d, static_cast<uint8_t>(size <= INT8_MAX ? 0x5b : 0x9b)});
    size <= INT8_MAX ? code_.emit({static_cast<uint8_t>(size)}) : code_.emit_32(size);
    code_.change_state([](NativeState& state) {
      state.executed = 0;
      state.is_counter_unlogged = state.has_wrong_rcx = false;
    });
  }

  void emit_direct_exit() {
    emit_log();
    exits_.push_back({code_.emit_link_site(), code_.state().ip});
  }

  /// Traps if the log is nearly full. Unlike a fault on the guard page, this stop can be timed.
  void emit_log_check() {
    code_.spill(rcx);
    code_.load(rcx, offsetof(Slots, minus_log_limit));
    code_.emit({0x42, 0x8d, 0x0c, 0x19});  // lea ecx, [rcx + r11]
    code_.emit({0x0f, 0xc9});              // bswap ecx
    code_.emit({0x8d, 0x49, 0x01});        // lea ecx, [rcx + 1]
    code_.emit({0x0f, 0xb6, 0xc9});        // movzx ecx, cl
    code_.emit({0xe3, 0x05});              // jrcxz over the jump
    full_log_ = code_.emit_relative({0xe9});
    code_.restore(rcx);
  }

  /// Traps unless the program's code is still what was translated.
  void emit_code_check() {
    std::vector<uint8_t> bytes;
    for (const Step& step : plan_.steps)
      std::ranges::copy(step.instruction.bytes(), std::back_inserter(bytes));
    code_.change_state([](NativeState& state) { state.is_checking_code = true; });
    code_.spill(rcx);
    code_.spill(r10);
    code_.load_constant(r10, code_.state().ip);
    const size_t width = bytes.size() >= 4 ? 4 : 1;
    for (size_t next = 0; next < bytes.size(); next += width) {
      const size_t offset = std::min(next, bytes.size() - width);
      uint32_t expected = 0;
      std::memcpy(&expected, &bytes[offset], width);
      // mov ecx, [r10 + ...], or movzx from a byte
      width == 4 ? code_.emit({0x41, 0x8b, 0x8a}) : code_.emit({0x41, 0x0f, 0xb6, 0x8a});
      code_.emit_32(static_cast<uint32_t>(offset));
      code_.emit({0x8d, 0x89});  // lea ecx, [rcx + ...]
      code_.emit_32(-expected);
      code_.emit({0xe3, 0x01, 0xcc});  // jrcxz over an int3
    }
    code_.change_state([](NativeState& state) { state.is_checking_code = false; });
    code_.restore(rcx);
    code_.restore(r10);
  }

  Assembler& code_;
  const FragmentPlan& plan_;
  uint16_t words_ = 0;  ///< How many the run has logged so far.
  std::optional<Patch> full_log_;
  std::vector<SideExit> side_exits_;
  std::vector<std::pair<Patch, uint64_t>> constants_;
  std::vector<Exit> exits_;
};

}  // namespace

std::vector<Exit> emit_fragment(Assembler& code, const FragmentPlan& plan) {
  return FragmentEmitter(code, plan).emit();
}

void emit_timed_entry(Assembler& code) {
  code.set_state({.is_entering = true});
  code.store_counter(offsetof(Slots, entry_counter));
  code.point(code.emit_relative({0xff, 0x25}), offsetof(Slots, entry));  // jmp [...]
  code.align();
}

void emit_lookup_miss(Assembler& code) {
  code.set_state(in_lookup);
  code.restore(rcx);
  code.restore(r10);
  code.emit_miss();
  code.align();
}

Exit emit_lookup_entry(Assembler& code, uint64_t target, uint32_t next, bool is_guarded) {
  code.set_state(in_lookup);
  code.load(r10, offsetof(Slots, target));
  code.point(jump_unless_r10_is(code, target), next);
  if (is_guarded) emit_stack_guard(code);
  code.restore(rcx);
  code.restore(r10);
  const Exit exit = {code.emit_link_site(), target};
  code.align();
  return exit;
}

}  // namespace weft::itrace::x86
