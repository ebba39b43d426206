#pragma once

// Protobuf's fields, by number:
//
//   for (const WireField& field : Message(bytes)) { if (field.number == 8) time_ns = field.value; }
//
// Malformed bytes throw protozero::exception. A field of another wire type than expected reads as 0 or empty.

#include <endian.h>

#include <bit>
#include <iterator>
#include <optional>
#include <string_view>

#include <protozero/exception.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "base/bytes.hpp"

namespace weft::perfetto {

struct WireField {
  uint32_t number = 0;
  uint64_t value = 0;
  std::string_view bytes;
  bool has_bytes = false;

  double real() const { return std::bit_cast<double>(value); }
  int32_t int32() const { return static_cast<int32_t>(value); }
  int64_t int64() const { return static_cast<int64_t>(value); }
};

/// Takes the next of some packed varints.
[[gnu::always_inline]] inline uint64_t take_packed(std::string_view& packed) {
  const char* at = packed.data();
  const uint64_t value = protozero::decode_varint(&at, packed.data() + packed.size());
  packed.remove_prefix(at - packed.data());
  return value;
}

/// A range that can be walked once.
class Message {
 public:
  explicit Message(std::string_view bytes) : rest_(bytes) {}

  struct Iterator {
    Message* message;
    const WireField& operator*() const { return message->field_; }
    [[gnu::always_inline]] void operator++() { message->advance(); }
    bool operator==(std::default_sentinel_t) const { return message->field_.number == 0; }
  };
  [[gnu::always_inline]] Iterator begin() {
    advance();
    return {this};
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  // protozero's own reader is not inlined, which costs a fifth of the whole import.
  [[gnu::always_inline]] void advance() {
    using protozero::pbf_wire_type;
    field_ = {};
    if (rest_.empty()) return;
    const uint64_t key = take_packed(rest_);
    field_.number = static_cast<uint32_t>(key >> 3);
    if (field_.number == 0) throw protozero::invalid_tag_exception();
    const auto type = static_cast<pbf_wire_type>(key & 7);
    if (type == pbf_wire_type::varint) {
      field_.value = take_packed(rest_);
    } else if (type == pbf_wire_type::length_delimited) {
      field_.bytes = take_bytes(take_packed(rest_));
      field_.has_bytes = true;
    } else if (type == pbf_wire_type::fixed64) {
      field_.value = le64toh(load<uint64_t>(take_bytes(sizeof(uint64_t)).data()));
    } else if (type == pbf_wire_type::fixed32) {
      field_.value = le32toh(load<uint32_t>(take_bytes(sizeof(uint32_t)).data()));
    } else {
      throw protozero::unknown_pbf_wire_type_exception();
    }
  }
  [[gnu::always_inline]] std::string_view take_bytes(uint64_t size) {
    if (size > rest_.size()) throw protozero::end_of_buffer_exception();
    rest_.remove_prefix(size);
    return {rest_.data() - size, size};
  }

  std::string_view rest_;
  WireField field_;
};

/// The first field of that number, or one whose number is 0.
inline WireField find_field(std::string_view message, uint32_t number) {
  for (const WireField& field : Message(message)) {
    if (field.number == number) return field;
  }
  return {};
}

/// Visits the values of a repeated varint, whether it is packed or not.
void for_each_varint(const WireField& field, const auto& visit) {
  if (!field.has_bytes) visit(field.value);
  for (std::string_view rest = field.bytes; !rest.empty();) visit(take_packed(rest));
}

}  // namespace weft::perfetto
