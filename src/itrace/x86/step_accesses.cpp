#include "itrace/x86/step_accesses.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace weft::itrace::x86 {
namespace {

constexpr uint64_t zero_flag = 0x40, direction_flag = 0x400;

uint64_t low_bytes(uint64_t value, size_t count) { return value & UINT64_MAX >> (64 - 8 * count); }

int64_t sign_extended(uint64_t value, size_t bytes) {
  return static_cast<int64_t>(value << (64 - 8 * bytes)) >> (64 - 8 * bytes);
}

MemoryAccess access_of(const Access& access, Range range) {
  return {.kind = access.is_write ? MemoryAccess::Kind::write : MemoryAccess::Kind::read,
          .address = range.begin,
          .size = range.end - range.begin};
}

}  // namespace

StepAccesses::StepAccesses(MemoryUse use, const Registers& before, const AddressSpace& space,
                           const std::function<VectorRegisters()>& read_vectors)
    : use_(std::move(use)), before_(before), space_(space) {
  for (const Access& access : use_.accesses) find_parts(access, read_vectors);
}

uint64_t StepAccesses::address_of(const Access& access, uint64_t extra_offset) const {
  const Address& address = access.address;
  uint64_t offset = address.displacement + extra_offset;
  if (address.base) offset += before_[*address.base];
  if (address.index) offset += before_[*address.index] << address.shift;
  offset = low_bytes(offset, use_.address_bytes);
  if (address.segment == Address::Segment::flat) return offset;
  return low_bytes(
      offset + (address.segment == Address::Segment::fs ? before_.raw.fs_base : before_.raw.gs_base),
      before_.word_bytes());
}

uint64_t StepAccesses::mask_of(const VectorRegisters& vectors) const {
  if (use_.has_mask_register) return vectors.masks[use_.selector];
  std::span<const uint8_t> signs = vectors.vectors[use_.selector];
  if (use_.form == MemoryUse::Form::mmx_masked) signs = vectors.mmx[use_.selector];
  uint64_t mask = 0;
  for (size_t element = 0; element < signs.size() / use_.element_bytes; ++element)
    mask |= uint64_t{signs[(element + 1) * use_.element_bytes - 1]} >> 7 << element;
  return mask;
}

void StepAccesses::find_parts(const Access& access, const std::function<VectorRegisters()>& read_vectors) {
  using enum MemoryUse::Form;
  const uint64_t address = address_of(access);
  switch (use_.form) {
    case plain:
    case compare_exchange:
      return add_part(access, address, access.size);
    case masked:
    case sign_masked:
    case mmx_masked:
      return replay::for_each_active_stretch(
          mask_of(read_vectors()), access.size, use_.element_bytes,
          [&](size_t offset, size_t size) { add_part(access, address + offset, size); });
    case compressed: {
      const uint64_t active = mask_of(read_vectors()) << (64 - access.size / use_.element_bytes);
      return add_part(access, address, std::popcount(active) * uint64_t{use_.element_bytes});
    }
    case gathered: {
      const VectorRegisters vectors = read_vectors();
      for (size_t element = 0; element < use_.index_count; ++element) {
        if ((mask_of(vectors) >> element & 1) == 0) continue;
        uint64_t index = 0;
        std::memcpy(&index, &vectors.vectors[use_.index_vector][element * use_.index_bytes],
                    use_.index_bytes);
        add_part(access, address_of(access, sign_extended(index, use_.index_bytes) << access.address.shift),
                 access.size);
      }
      return;
    }
    case bit_offset: {
      const int64_t byte = sign_extended(before_[static_cast<Register>(use_.selector)], access.size) >> 3;
      return add_part(access, address_of(access, byte & -int64_t{access.size}), access.size);
    }
    case table:
      return add_part(access, address_of(access, low_bytes(before_[rax], 1)), access.size);
    case saved_state:
    case compacted_state: {
      // xrstor learns the format from the top bit of this field of the header.
      constexpr uint64_t format_offset = 520;
      const bool is_compacted = access.is_write || use_.accesses.size() > 1
                                    ? use_.form == compacted_state
                                    : space_.read_word(address + format_offset, 8) >> 63 != 0;
      return add_part(access, address, extended_state_bytes(before_[rax], is_compacted));
    }
    case repeated:
      return;
  }
}

void StepAccesses::add_part(const Access& access, uint64_t address, uint64_t size) {
  Part& part = parts_.emplace_back(Part{&access, {address, address + size}, {}});
  if (access.is_write || access.value != Access::Value::memory) return;
  part.bytes.resize(size);
  if (space_.read(address, part.bytes).size() != size) part.bytes.clear();
}

void StepAccesses::add_to(AccessList& list, const Registers& after) const {
  using Value = Access::Value;
  if (use_.form == MemoryUse::Form::repeated) return add_repetitions(list, after);
  for (const auto& [access, range, bytes] : parts_) {
    const MemoryAccess made = access_of(*access, range);
    if (access->is_write && use_.form == MemoryUse::Form::compare_exchange &&
        (after.raw.eflags & zero_flag) == 0)
      return;
    uint64_t value = access->constant;
    switch (access->value) {
      case Value::memory:
        access->is_write ? list.add_from(space_, range.begin, made) : list.add(made, bytes);
        continue;
      case Value::read:
        list.add(made, parts_[0].bytes);
        continue;
      case Value::register_before:
        value = before_[access->source];
        break;
      case Value::register_after:
        value = after[access->source];
        break;
      case Value::sum:
        value = before_[access->source] + after[access->source];
        break;
      case Value::target:
        value = after.ip();
        break;
      case Value::constant:
        break;
    }
    const auto* const first = reinterpret_cast<const uint8_t*>(&value);
    list.add(made, {first, first + std::min<size_t>(made.size, sizeof value)});
  }
}

void StepAccesses::add_repetitions(AccessList& list, const Registers& after) const {
  const uint64_t count = low_bytes(before_[rcx] - after[rcx], use_.address_bytes);
  const auto range_of = [&](const Access& access) {
    const uint64_t size = count * access.size;
    const uint64_t begin =
        address_of(access, (before_.raw.eflags & direction_flag) != 0 ? access.size - size : 0);
    return Range{begin, begin + size};
  };
  const Access& last = use_.accesses.back();
  for (const Access& access : use_.accesses) {
    // A copy may have overwritten its source, but what it read is what it wrote.
    list.add_from(space_, range_of(last.is_write ? last : access).begin, access_of(access, range_of(access)));
  }
}

}  // namespace weft::itrace::x86
