#pragma once

#include "unwind/x86/rule.hpp"

namespace weft::capture::x86 {

/// For sample_regs_user: those that unwind::Registers has.
constexpr uint64_t all_registers = 0xff01ff;
/// rbp, rsp and rip, which serve for any frame of compiled code, outside a prologue that aligns the stack.
constexpr uint64_t frame_registers = 0x1c0;

struct SampledRegister {
  unsigned bit;
  unwind::Register number;
};

/// In the order in which a sample has them.
constexpr SampledRegister sampled_registers[] = {
    {0, unwind::rax},  {1, unwind::rbx},  {2, unwind::rcx},  {3, unwind::rdx},  {4, unwind::rsi},
    {5, unwind::rdi},  {6, unwind::rbp},  {7, unwind::rsp},  {8, unwind::rip},  {16, unwind::r8},
    {17, unwind::r9},  {18, unwind::r10}, {19, unwind::r11}, {20, unwind::r12}, {21, unwind::r13},
    {22, unwind::r14}, {23, unwind::r15}};

}  // namespace weft::capture::x86
