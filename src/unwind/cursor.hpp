#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::unwind {

/// Bytes that can be read, and the address that they have in their module.
struct Region {
  const uint8_t* bytes = nullptr;
  uint64_t address = 0;
  uint64_t size = 0;
};

/// Reads DWARF's encodings from a region. A read past the end gives 0 and makes the cursor invalid.
class Cursor {
 public:
  Cursor() = default;
  Cursor(const Region& region, uint64_t address) : region_(region), position_(address - region.address) {
    if (position_ > region.size) fail();
  }

  bool is_valid() const { return is_valid_; }
  bool has_more() const { return position_ < region_.size; }
  uint64_t address() const { return region_.address + position_; }
  void fail() {
    is_valid_ = false;
    position_ = region_.size;
  }

  /// Skips `size` bytes, and returns a cursor for just those.
  Cursor take(uint64_t size) {
    Cursor part = *this;
    if (size > region_.size - position_) {
      fail();
      return *this;
    }
    part.region_.size = position_ += size;
    return part;
  }

  template <class Integer>
  Integer read() {
    Integer value{};
    if (sizeof value > region_.size - position_) {
      fail();
    } else {
      __builtin_memcpy(&value, region_.bytes + position_, sizeof value);
      position_ += sizeof value;
    }
    return value;
  }

  uint64_t read_unsigned() { return read_variable(false); }
  int64_t read_signed() { return static_cast<int64_t>(read_variable(true)); }

  /// `encoding` is a DW_EH_PE value. An indirect pointer is not followed.
  uint64_t read_pointer(uint8_t encoding) {
    const uint64_t origin = (encoding & 0x70) == 0x10 ? address() : 0;
    if ((encoding & 0x70) > 0x10) fail();
    switch (encoding & 0x0f) {
      case 0x00:
      case 0x04:
      case 0x0c:
        return origin + read<uint64_t>();
      case 0x01:
        return origin + read_unsigned();
      case 0x02:
        return origin + read<uint16_t>();
      case 0x03:
        return origin + read<uint32_t>();
      case 0x09:
        return origin + read_signed();
      case 0x0a:
        return origin + read<int16_t>();
      case 0x0b:
        return origin + read<int32_t>();
      default:
        fail();
        return 0;
    }
  }

 private:
  uint64_t read_variable(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const auto byte = read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | ~uint64_t{0} << shift : value;
    }
    fail();
    return 0;
  }

  Region region_;
  uint64_t position_ = 0;
  bool is_valid_ = true;
};

}  // namespace weft::unwind
