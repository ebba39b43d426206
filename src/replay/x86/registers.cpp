#include "replay/x86/registers.hpp"

#include <array>

namespace weft::replay::x86 {
namespace {

constexpr std::array<std::string_view, first_vector_slot> names_64 = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",   "r8",
    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rflags"};
constexpr std::array<std::string_view, first_vector_slot> names_32 = {
    "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "", "", "", "", "", "", "", "", "eflags"};
constexpr std::array<std::string_view, 16> vector_names = {
    "xmm0", "xmm1", "xmm2",  "xmm3",  "xmm4",  "xmm5",  "xmm6",  "xmm7",
    "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"};

}  // namespace

bool register_differs(uint32_t slot, std::span<const uint64_t> before, std::span<const uint64_t> after) {
  const uint32_t other_half =
      slot < first_vector_slot ? slot : first_vector_slot + ((slot - first_vector_slot) ^ 1);
  return before[slot] != after[slot] || before[other_half] != after[other_half];
}

void decode_registers(std::span<const uint32_t> operands, bool is_32_bit,
                      std::vector<RegisterValue>& values) {
  values.clear();
  for (; operands.size() >= 3 && operands[0] < slot_count; operands = operands.subspan(3)) {
    const uint32_t slot = operands[0];
    const uint64_t value = operands[1] | uint64_t{operands[2]} << 32;
    if (slot < first_vector_slot) {
      const std::string_view name = (is_32_bit ? names_32 : names_64)[slot];
      if (!name.empty()) values.push_back({name, is_32_bit ? operands[1] : value});
      continue;
    }
    const uint32_t number = (slot - first_vector_slot) / 2;
    if (is_32_bit && number >= 8) continue;
    if ((slot - first_vector_slot) % 2 == 0) {
      values.push_back({vector_names[number], value, 0});
    } else if (!values.empty()) {
      values.back().high = value;
    }
  }
}

}  // namespace weft::replay::x86
