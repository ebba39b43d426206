#include "itrace/x86/extended_state.hpp"

#include <cpuid.h>

#include <algorithm>
#include <cstring>

namespace weft::itrace::x86 {
namespace {

constexpr uint32_t legacy_and_header_bytes = 576;

struct Component {
  uint32_t size = 0;  ///< 0 if programs cannot use it.
  uint32_t offset = 0;
  bool is_aligned = false;
};

/// By number, from 2. cpuid is slow in a virtual machine, so it is asked once.
[[gnu::target("xsave")]] std::array<Component, 32> find_components() {
  std::array<Component, 32> all;
  unsigned size = 0, offset = 0, flags = 0, unused = 0;
  __cpuid(1, size, offset, flags, unused);
  const uint64_t enabled = (flags & bit_OSXSAVE) != 0 ? __builtin_ia32_xgetbv(0) : 0;
  for (unsigned number = 2; number < all.size(); ++number) {
    if ((enabled >> number & 1) == 0) continue;
    __cpuid_count(0xd, number, size, offset, flags, unused);
    all[number] = {size, offset, (flags & 2) != 0};
  }
  return all;
}

const Component& component(unsigned number) {
  static const std::array<Component, 32> all = find_components();
  return all[number];
}

}  // namespace

VectorRegisters VectorRegisters::from(std::span<const uint8_t> state) {
  constexpr Component mmx_area = {128, 32}, xmm_area = {256, 160};
  constexpr unsigned ymm_halves = 2, mask_area = 5, zmm_halves = 6, upper_vectors = 7;
  const auto copy = [&](void* to, const Component& area, size_t offset, size_t size) {
    if (area.size != 0 && area.offset + offset + size <= state.size())
      std::memcpy(to, &state[area.offset + offset], size);
  };
  VectorRegisters registers;
  for (size_t number = 0; number < 16; ++number) {
    uint8_t* const vector = registers.vectors[number].data();
    copy(vector, xmm_area, 16 * number, 16);
    copy(vector + 16, component(ymm_halves), 16 * number, 16);
    copy(vector + 32, component(zmm_halves), 32 * number, 32);
    copy(registers.vectors[16 + number].data(), component(upper_vectors), 64 * number, 64);
  }
  for (size_t number = 0; number < 8; ++number) copy(registers.mmx[number].data(), mmx_area, 16 * number, 8);
  copy(registers.masks.data(), component(mask_area), 0, sizeof registers.masks);
  return registers;
}

uint32_t extended_state_bytes(uint64_t components, bool is_compacted) {
  uint32_t end = legacy_and_header_bytes;
  for (unsigned number = 2; number < 32; ++number) {
    const Component& area = component(number);
    if ((components >> number & 1) == 0 || area.size == 0) continue;
    const uint32_t packed_offset = area.is_aligned ? (end + 63) / 64 * 64 : end;
    end = std::max(end, (is_compacted ? packed_offset : area.offset) + area.size);
  }
  return end;
}

}  // namespace weft::itrace::x86
