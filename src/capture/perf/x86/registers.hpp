#pragma once

#include "unwind/x86/rule.hpp"

namespace weft::capture::x86 {

/// For sample_regs_user: those that unwind::Registers has.
constexpr uint64_t all_registers = 0xff01ff;

/// In the order in which a sample has them.
constexpr unwind::Register sampled_registers[] = {
    unwind::rax, unwind::rbx, unwind::rcx, unwind::rdx, unwind::rsi, unwind::rdi,
    unwind::rbp, unwind::rsp, unwind::rip, unwind::r8,  unwind::r9,  unwind::r10,
    unwind::r11, unwind::r12, unwind::r13, unwind::r14, unwind::r15};

}  // namespace weft::capture::x86
