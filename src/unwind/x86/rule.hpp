#pragma once

// How to get from a frame to its caller on x86-64, in one word. The frame address (DWARF's CFA) is the stack
// pointer as it was before the call, so the return address lies just below it.

#include <bit>
#include <cstdint>

namespace weft::unwind {

/// DWARF's register numbers.
enum Register : uint8_t { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip };
constexpr unsigned register_count = rip + 1;

enum class Step : uint8_t {
  none,         ///< No table covers the address, or it says something that a rule cannot.
  direct,       ///< The frame address is base + offset.
  indirect,     ///< It lies `extra` words above the address at base + offset.
  realigned,    ///< As `indirect`, and the slots count from rbp. gcc does this to align a stack.
  in_register,  ///< As `direct`, and the return address is in register `extra`.
  signal,       ///< The kernel's saved registers are at the stack pointer.
  injected,     ///< As `direct`, but a signal handler faked the call, so no call precedes the return address.
  switched,  ///< rbp points to the frame, which can be on another stack. With `extra`, to the caller's frame.
  outermost,
};

/// Special values for Rule's slots: the register still has the caller's value, or that value is unknown.
constexpr int8_t unchanged = 127;
constexpr int8_t lost = 126;

struct Rule {
  int32_t offset = 0;
  Step step = Step::none;
  uint8_t base : 4 = rsp;
  uint8_t extra : 4 = 0;
  // Where the caller's values are, in words from the frame address. No other register can be a caller's base.
  int8_t rbp_slot = unchanged;
  int8_t rbx_slot = unchanged;
};

/// A Rule packed into an integer. Given the structure, gcc takes it apart and puts it together again at every
/// frame.
enum class RuleWord : uint64_t {};
inline RuleWord word_of(Rule rule) { return std::bit_cast<RuleWord>(rule); }

}  // namespace weft::unwind
