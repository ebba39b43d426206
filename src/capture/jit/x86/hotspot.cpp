// Unwinds a HotSpot JVM's frames. The interpreter's are chained by rbp:
//
//   rbp + 8   the return address
//   rbp       the caller's rbp
//   rbp - 8   the caller's rsp, before any room was made for arguments
//   rbp - 24  the Method
//   rbp - 64  the bytecode at the latest call (rbp - 56 in JDK 8); r13 has the present one
//
// Compiled code uses rbp like any register. Its frames have a fixed size, and the caller's rbp is below the
// return address.

#include <Zydis/Zydis.h>

#include <algorithm>
#include <set>

#include "capture/jit/hotspot_code.hpp"

namespace weft::capture {
namespace {

using unwind::Position;

class HotSpot final : public JitRuntime {
 public:
  HotSpot(ProcessMemory process, const HotSpotLayout& layout, FrameNumbering numbering)
      : JitRuntime(std::move(process)), layout_(layout), numbering_(std::move(numbering)) {
    ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  }

  Left leave(Position& frame, ThreadView& thread, std::vector<uint64_t>& frames) override {
    if (thread.memory_at(frame.ip) == ThreadView::Memory::code_of_file) return Left::not_its_code;
    CodeBlob* const blob = code_.find(frame.ip);
    if (blob == nullptr) return Left::not_its_code;
    const bool has_caller =
        blob->kind == CodeBlob::Kind::interpreter ? leave_interpreter(frame, thread, frames)
        : blob->kind == CodeBlob::Kind::method    ? leave_method(*blob, frame, thread, frames)
                                                  : leave_stub(*blob, frame, thread, frames);
    return has_caller ? Left::for_caller : Left::without_caller;
  }

 private:
  uint64_t call_stub_return() { return layout_.call_stub_return_address.of(memory(), 0); }

  /// Whether a Java method can return to an address. If `is_strict`, a stub's will not do.
  bool is_return_address(uint64_t address, bool is_strict) {
    const CodeBlob* const blob = code_.find(address);
    if (blob == nullptr) return false;
    if (blob->kind == CodeBlob::Kind::stub) return !is_strict || address == call_stub_return();
    if (blob->kind == CodeBlob::Kind::interpreter || !is_strict) return true;
    // A call to a stub that cannot block is not described.
    return blob->described.contains(address) || blob->deoptimises_at(address) || follows_call(address);
  }

  bool follows_call(uint64_t address) {
    constexpr uint8_t direct_call = 0xe8, indirect_call = 0xff;
    return memory().get<uint8_t>(address - 5) == direct_call ||
           (memory().get<uint8_t>(address - 2) == indirect_call &&
            (memory().get<uint8_t>(address - 1) & 0xf8) == 0xd0);
  }

  /// The interpreter moves past `monitorenter` before it waits for the lock. It calls the JVM for that,
  /// whereas it jumps to a method. javac stores the object just before, with `dup` and `astore`.
  bool awaits_monitor(const Position& frame, uint64_t bytecode) {
    constexpr uint8_t monitorenter = 0xc2, dup = 0x59;
    return frame.registers == nullptr && memory().get<uint8_t>(bytecode - 1) == monitorenter &&
           (memory().get<uint8_t>(bytecode - 3) == dup || memory().get<uint8_t>(bytecode - 4) == dup) &&
           follows_call(frame.ip);
  }

  /// Returns through the address that lies just below `top`, if there is one.
  bool return_below(uint64_t top, uint64_t bp, Position& frame, ThreadView& thread) {
    const uint64_t ip = thread.stack_word(top - 8);
    if (top <= frame.sp || !is_return_address(ip, frame.registers != nullptr)) return false;
    frame = {.ip = ip, .sp = top, .bp = bp, .is_guessed = frame.is_guessed};
    return true;
  }

  bool return_from_frame(uint64_t top, Position& frame, ThreadView& thread) {
    return return_below(top, thread.stack_word(top - 16), frame, thread);
  }

  void add_stub(const std::string& name, std::vector<uint64_t>& frames) {
    const auto [place, is_new] = stub_numbers_.try_emplace(name);
    if (is_new) place->second = numbering_({name, "[jvm]"});
    frames.push_back(place->second);
  }

  bool leave_interpreter(Position& frame, ThreadView& thread, std::vector<uint64_t>& frames) {
    const uint64_t method = thread.stack_word(frame.bp - 24), callers_sp = thread.stack_word(frame.bp - 8);
    int64_t index = frame.registers != nullptr ? methods_.index_of(method, frame.registers[unwind::r13]) : -1;
    // On the way into or out of a method, rbp is still or already its caller's.
    frame.is_guessed = frame.registers != nullptr && index < 0;
    for (const uint64_t slot : {64, 56}) {
      if (index >= 0) break;
      const uint64_t bytecode = thread.stack_word(frame.bp - slot);
      index = methods_.index_of(method, bytecode);
      if (index > 0 && awaits_monitor(frame, bytecode)) --index;
    }
    const bool is_whole =
        callers_sp >= frame.bp + 16 && is_return_address(thread.stack_word(frame.bp + 8), false);
    if (!is_whole && frame.registers != nullptr) {
      add_stub("Interpreter", frames);
      return return_below(frame.sp + 8, frame.bp, frame, thread);
    }
    if (!methods_.add(method, index, false, frames)) add_stub("Interpreter", frames);
    if (!is_whole || !return_from_frame(frame.bp + 16, frame, thread)) return false;
    frame.sp = callers_sp;
    return true;
  }

  bool leave_stub(const CodeBlob& blob, Position& frame, ThreadView& thread, std::vector<uint64_t>& frames) {
    if (frame.ip == call_stub_return()) {
      add_stub("call_stub", frames);
      if (frame.bp < frame.sp) return false;
      frame = {.ip = thread.stack_word(frame.bp + 8), .sp = frame.bp + 16, .bp = thread.stack_word(frame.bp)};
      return frame.ip != 0;
    }
    add_stub(blob.name, frames);
    const uint64_t frame_bytes = blob.frame_bytes;
    const bool is_interrupted = frame.registers != nullptr;
    frame.is_guessed = is_interrupted;
    return (is_interrupted && return_below(frame.sp + 8, frame.bp, frame, thread)) ||
           (frame_bytes != 0 && return_from_frame(frame.sp + frame_bytes, frame, thread)) ||
           return_from_frame(frame.bp + 16, frame, thread) ||
           (is_interrupted && return_to_jvm(frame.sp + 8, frame.bp, frame, thread)) ||
           return_to_jvm(frame.bp + 16, thread.stack_word(frame.bp), frame, thread);
  }

  /// The JVM's own code calls stubs too.
  static bool return_to_jvm(uint64_t top, uint64_t bp, Position& frame, ThreadView& thread) {
    const uint64_t ip = thread.stack_word(top - 8);
    if (top <= frame.sp || thread.memory_at(ip) != ThreadView::Memory::code_of_file) return false;
    frame = {.ip = ip, .sp = top, .bp = bp, .is_guessed = true};
    return true;
  }

  bool leave_method(CodeBlob& blob, Position& frame, ThreadView& thread, std::vector<uint64_t>& frames) {
    const uint64_t ip =
        blob.deoptimises_at(frame.ip) ? thread.stack_word(frame.sp + blob.orig_pc_offset) : frame.ip;
    add_methods(blob, ip, frames);
    const uint64_t top = frame.sp + blob.frame_bytes;
    if (frame.registers == nullptr)
      return return_from_frame(top, frame, thread) || return_past_saved(top, frame, thread);
    if (frame.ip >= blob.frame_complete && !is_after_frame(frame.ip) && return_from_frame(top, frame, thread))
      return true;
    // The frame is being built or taken down. Until it is complete, rbp is still the caller's.
    return return_below(frame.sp + 8, frame.bp, frame, thread) ||
           return_from_frame(frame.sp + 16, frame, thread) || return_below(top, frame.bp, frame, thread);
  }

  /// ZGC's barriers save registers below the frame before they call the JVM.
  bool return_past_saved(uint64_t top, Position& frame, ThreadView& thread) {
    constexpr uint64_t most_saved_bytes = 512;
    frame.is_guessed = true;
    for (uint64_t further = top + 8; further <= top + most_saved_bytes; further += 8) {
      if (is_return_address(thread.stack_word(further - 8), true))
        return return_from_frame(further, frame, thread);
    }
    return false;
  }

  /// An epilogue frees the frame, pops rbp, checks for a safepoint and returns.
  bool is_after_frame(uint64_t ip) {
    constexpr int longest_epilogue = 5;
    ZydisDecodedInstruction instruction;
    for (int count = 0; count < longest_epilogue && decode(ip, instruction);
         ++count, ip += instruction.length) {
      if (instruction.mnemonic == ZYDIS_MNEMONIC_RET) return true;
      const std::initializer_list<ZydisMnemonic> others = {ZYDIS_MNEMONIC_POP, ZYDIS_MNEMONIC_MOV,
                                                           ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_TEST,
                                                           ZYDIS_MNEMONIC_JNBE};
      if (std::ranges::find(others, instruction.mnemonic) == others.end()) break;
    }
    return false;
  }

  bool decode(uint64_t address, ZydisDecodedInstruction& instruction) {
    const auto bytes = memory().get<std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH>>(address);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&decoder_, nullptr, bytes.data(), bytes.size(), &instruction));
  }

  /// The compiler describes only calls and safepoints, so another instruction gets the scopes of the one
  /// that it leads to. Going round loops finds a loop's own safepoint, wherever that was put.
  std::vector<CodeBlob::Scope> scopes_near(const CodeBlob& blob, uint64_t ip) {
    constexpr int max_instructions = 2000;
    std::set<uint64_t> loops;
    bool has_left_loop = false, is_after_call = false;
    uint64_t at = ip;
    for (int count = 0; !blob.described.contains(at); ++count) {
      ZydisDecodedInstruction instruction;
      if (count == max_instructions || at < blob.frame_complete || at >= blob.end || !decode(at, instruction))
        return {{blob.method, -1}};
      const ZydisInstructionCategory category = instruction.meta.category;
      const bool is_direct = instruction.raw.imm[0].is_relative != 0;
      if (category == ZYDIS_CATEGORY_RET || (category == ZYDIS_CATEGORY_UNCOND_BR && !is_direct))
        return {{blob.method, -1}};
      at += instruction.length;
      is_after_call = category == ZYDIS_CATEGORY_CALL;
      const int64_t distance = instruction.raw.imm[0].value.s;
      const bool is_loop = category == ZYDIS_CATEGORY_COND_BR && distance < 0;
      const bool is_new_loop = is_loop && loops.insert(at).second;
      has_left_loop |= is_loop && !is_new_loop;
      if (category == ZYDIS_CATEGORY_UNCOND_BR || is_new_loop) at += distance;
    }
    std::vector<CodeBlob::Scope> scopes = code_.scopes_at(blob, at);
    if (!has_left_loop || !is_after_call) return scopes;
    // A loop with no safepoint is only known to be in the methods that are active both before and after it.
    const auto after = blob.described.lower_bound(ip);
    if (after == blob.described.begin()) return {{blob.method, -1}};
    const std::vector<CodeBlob::Scope> before = code_.scopes_at(blob, std::prev(after)->first);
    auto first =
        std::mismatch(scopes.rbegin(), scopes.rend(), before.rbegin(), before.rend(),
                      [](const auto& left, const auto& right) { return left.method == right.method; })
            .first.base();
    first->index = -1;
    return {first, scopes.end()};
  }

  void add_methods(CodeBlob& blob, uint64_t ip, std::vector<uint64_t>& frames) {
    const auto [place, is_new] = blob.frames_by_address.try_emplace(ip);
    if (is_new) {
      for (const CodeBlob::Scope& scope : scopes_near(blob, ip)) {
        if (!methods_.add(scope.method, scope.index, true, place->second)) add_stub(blob.name, place->second);
      }
    }
    frames.insert(frames.end(), place->second.begin(), place->second.end());
  }

  HotSpotLayout layout_;
  FrameNumbering numbering_;
  CodeCache code_{memory(), layout_};
  JavaMethods methods_{memory(), layout_, numbering_};
  std::unordered_map<std::string, uint64_t> stub_numbers_;
  ZydisDecoder decoder_{};
};

}  // namespace

std::unique_ptr<JitRuntime> open_hotspot(ProcessMemory memory, const RuntimeSymbols& symbols,
                                         FrameNumbering numbering) {
  const std::optional<HotSpotLayout> layout = HotSpotLayout::read(memory, symbols);
  return layout ? std::make_unique<HotSpot>(std::move(memory), *layout, std::move(numbering)) : nullptr;
}

}  // namespace weft::capture
