#pragma once

#include <sys/user.h>

#include <cstdint>

namespace weft::itrace::x86 {

/// In the order of their encoding.
enum Register : uint8_t { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15 };
constexpr unsigned register_count = 16;

constexpr uint16_t bit_of(Register number) { return static_cast<uint16_t>(1U << number); }

constexpr uint64_t trap_flag = 0x100;
constexpr uint64_t resume_flag = 0x10000;

/// How many addresses the debug registers can watch.
constexpr unsigned max_breakpoints = 4;

/// A thread's general registers. A 32-bit thread's come in the same form.
struct Registers {
  using Raw = user_regs_struct;
  static constexpr unsigned long long Raw::* members[] = {
      &Raw::rax, &Raw::rcx, &Raw::rdx, &Raw::rbx, &Raw::rsp, &Raw::rbp, &Raw::rsi, &Raw::rdi,
      &Raw::r8,  &Raw::r9,  &Raw::r10, &Raw::r11, &Raw::r12, &Raw::r13, &Raw::r14, &Raw::r15};

  Raw raw{};

  unsigned long long& operator[](Register number) { return raw.*members[number]; }
  uint64_t operator[](Register number) const { return raw.*members[number]; }

  uint64_t ip() const { return raw.rip; }
  void set_ip(uint64_t address) { raw.rip = address; }
  uint64_t sp() const { return raw.rsp; }
  bool is_32_bit() const { return raw.cs == 0x23; }
  unsigned word_bytes() const { return is_32_bit() ? 4 : 8; }
  /// Whether the program single-steps itself. The kernel hides the flag when a tracer has set it.
  bool has_trap_flag() const { return (raw.eflags & trap_flag) != 0; }
};

}  // namespace weft::itrace::x86
