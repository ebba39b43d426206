#pragma once

// The fields of one imported event. These formats declare no kinds of event, so each event brings its own
// shape: the names and kinds of its fields.
//
//   shape    for each field: its FieldKind, the length of its name in a byte, and the name
//   values   for each field: a varint, or the size of its text or array as a varint and then the bytes

#include <bit>
#include <span>

#include "formats/imported/varint.hpp"

namespace weft::imported {

enum class FieldKind : uint8_t {
  signed_integer,
  unsigned_integer,
  address,  ///< An unsigned integer that is best shown in hexadecimal.
  real,
  flag,
  interrupt_flags,  ///< ftrace's `common_flags`.
  // The rest have a size.
  text,
  addresses,
  user_stack,
  kernel_stack,
};

class Fields {
 public:
  static constexpr size_t max_count = 128, max_name_bytes = 255, max_stack_frames = 1024;
  static constexpr size_t max_text_bytes = size_t{1} << 20;

  void add_signed(std::string_view name, int64_t value) {
    add_number(FieldKind::signed_integer, name, static_cast<uint64_t>(value));
  }
  void add_unsigned(std::string_view name, uint64_t value) {
    add_number(FieldKind::unsigned_integer, name, value);
  }
  void add_address(std::string_view name, uint64_t value) { add_number(FieldKind::address, name, value); }
  void add_real(std::string_view name, double value) {
    add_number(FieldKind::real, name, std::bit_cast<uint64_t>(value));
  }
  void add_flag(std::string_view name, bool value) { add_number(FieldKind::flag, name, value ? 1 : 0); }
  void add_interrupt_flags(uint64_t flags) { add_number(FieldKind::interrupt_flags, "common_flags", flags); }
  /// Text ends at a NUL, as it does in every other format.
  void add_text(std::string_view name, std::string_view text) {
    is_cut_ |= text.size() > max_text_bytes;
    text = text.substr(0, max_text_bytes);
    add_sized(FieldKind::text, name, text.data(), std::min(text.find('\0'), text.size()));
  }
  void add_addresses(std::string_view name, std::span<const uint64_t> values) {
    add_sized(FieldKind::addresses, name, values.data(), values.size_bytes());
  }
  /// Addresses, or numbers from Importer::frame; the innermost first. An event has at most one of each kind.
  void add_stack(bool is_kernel, std::span<const uint64_t> frames) {
    if (frames.empty()) return;
    add_sized(is_kernel ? FieldKind::kernel_stack : FieldKind::user_stack,
              is_kernel ? "callstack_kernel" : "callstack_user", frames.data(), frames.size_bytes());
  }

  void clear() {
    shape_.clear();
    values_.clear();
    count_ = 0;
    is_cut_ = false;
  }
  std::string_view shape() const { return shape_.view(); }
  std::string_view values() const { return values_.view(); }
  size_t count() const { return count_; }
  /// Whether fields beyond `max_count` were left out.
  bool has_overflowed() const { return count_ > max_count; }
  bool has_cut_text() const { return is_cut_; }

 private:
  /// If gcc sees that a name is short, it copies it with `rep movs`, which costs a fifth of an import.
  [[gnu::noinline]] static std::string_view shorten(std::string_view name) {
    return name.substr(0, max_name_bytes);
  }
  [[gnu::always_inline]] bool declare(FieldKind kind, std::string_view name) {
    if (kind < FieldKind::user_stack && ++count_ > max_count) return false;
    shape_.put(kind);
    shape_.put_sized<uint8_t>(name.size() > max_name_bytes ? shorten(name) : name);
    return true;
  }
  [[gnu::always_inline]] void add_number(FieldKind kind, std::string_view name, uint64_t bits) {
    if (declare(kind, name)) put_varints(values_, bits);
  }
  [[gnu::always_inline]] void add_sized(FieldKind kind, std::string_view name, const void* bytes,
                                        size_t size) {
    if (!declare(kind, name)) return;
    put_varints(values_, size);
    values_.append(bytes, size);
  }

  ByteBuffer shape_, values_;
  size_t count_ = 0;
  bool is_cut_ = false;
};

}  // namespace weft::imported
