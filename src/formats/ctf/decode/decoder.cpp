#include "formats/ctf/decode/decoder.hpp"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/bytes.hpp"
#include "base/utf8.hpp"
#include "formats/ctf/limits.hpp"

namespace weft::ctf {
namespace {

/// `count` bits that start `skipped` bits into the byte at `from`.
uint64_t load_bits(const std::byte* from, unsigned skipped, unsigned count, bool big_endian) {
  const auto ninth = static_cast<uint64_t>(from[8]);
  if (big_endian)
    return ((be64toh(load<uint64_t>(from)) << skipped) | (ninth >> (8 - skipped))) >> (64 - count);
  return ((le64toh(load<uint64_t>(from)) >> skipped) | (ninth << 1 << (63 - skipped))) &
         (UINT64_MAX >> (64 - count));
}

uint64_t reverse_bits(uint64_t bits, unsigned count) {
  uint64_t reversed = 0;
  for (; count > 0; --count, bits >>= 1) reversed = (reversed << 1) | (bits & 1);
  return reversed;
}

uint64_t extend_sign(uint64_t bits, unsigned count) {
  return static_cast<int64_t>(bits << (64 - count)) >> (64 - count);
}

double real_of(uint64_t bits, unsigned count) {
  if (count == 64) return std::bit_cast<double>(bits);
  if (count == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const int exponent = static_cast<int>(bits >> 10) & 31;
  const int fraction = static_cast<int>(bits) & 1023;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

Value* Decoder::allocate(uint64_t count) {
  value_count_ += std::min(count, max_event_values + 1);
  if (value_count_ <= max_event_values) return arena_->allocate<Value>(count);
  fail(Fault::too_many_values);
  return nullptr;
}

inline void Decoder::apply_effects(const Node& node, uint64_t number) {
  for (const uint32_t index : node.output_registers) registers_[index] = number;
  for (unsigned roles = node.roles; roles != 0; roles &= roles - 1) {
    roles_[std::countr_zero(roles)] = number;
    role_bits_[std::countr_zero(roles)] = node.bits;
  }
  seen |= node.roles;
  if ((node.roles & bit_of(Role::clock)) != 0) clock = advance_clock(clock, number, node.bits);
}

bool Decoder::run(std::span<const Node> nodes, Value* values) {
  // Local copies stay in registers, as the stores to `values` cannot alias them.
  uint64_t at = position;
  const uint64_t end = limit;
  for (const Node& node : nodes) {
    at = align_up(at, node.alignment_mask);
    if (at + node.bits > end && node.code != Node::variable_integer) return fail(Fault::out_of_bytes);
    if (node.code <= Node::plain_signed) {
      // All widths share this code. A branch on the width would be mispredicted whenever the event type
      // changes.
      const unsigned unused = 64 - node.bits;
      uint64_t number = load<uint64_t>(address_of(at));
      if constexpr (std::endian::native == std::endian::little) number <<= unused;
      const bool is_signed = node.code == Node::plain_signed;
      number = is_signed ? static_cast<int64_t>(number) >> unused : number >> unused;
      *values++ =
          Value::number(is_signed ? Kind::signed_integer : Kind::unsigned_integer, number, node.type.get());
      at += node.bits;
      if (node.has_effects) apply_effects(node, number);
    } else if (node.code == Node::terminated_string) {
      const auto* const text = reinterpret_cast<const char*>(address_of(at));
      const auto* const zero = static_cast<const char*>(std::memchr(text, 0, (end - at) / 8));
      if (zero == nullptr) return fail(Fault::out_of_bytes);
      *values++ = Value::string({text, zero}, node.type.get());
      at += (zero - text + 1) * 8;
    } else if (node.code == Node::byte_boolean) {
      const uint64_t truth = *address_of(at) != std::byte{0} ? 1 : 0;
      *values++ = Value::number(Kind::boolean, truth, node.type.get());
      at += 8;
      if (node.has_effects) apply_effects(node, truth);
    } else if (node.code == Node::packed_array) {
      const uint64_t length = length_of(node);
      const uint64_t bits = length * node.children[0].bits;
      if (length > UINT32_MAX || bits > end - at) return fail(Fault::out_of_bytes);
      *values++ = Value::packed_array(node.type.get(), address_of(at), length);
      at += bits;
    } else {
      position = at;
      if (!run_other(node, *values++)) return false;
      at = position;
    }
  }
  position = at;
  return true;
}

bool Decoder::run_other(const Node& node, Value& value) {
  switch (node.code) {
    case Node::variable_integer:
      return run_variable_integer(node, value);
    case Node::wide_terminated_string:
      return run_wide_string(node, (limit - position) / 8, value);
    case Node::sized_string: {
      const uint64_t size = length_of(node);
      if (size > (limit - position) / 8) return fail(Fault::out_of_bytes);
      if (node.source->code_unit_bytes > 1) return run_wide_string(node, size, value);
      const auto* const text = reinterpret_cast<const char*>(address_of(position));
      value = Value::string({text, ::strnlen(text, size)}, node.type.get());
      position += size * 8;
      return true;
    }
    case Node::array:
      return run_array(node, length_of(node), value);
    case Node::structure: {
      Value* const members = allocate(node.children.size());
      value = Value::compound(node.type.get(), members, node.children.size());
      return members != nullptr && run(node.children, members);
    }
    case Node::wrapper: {
      Value members[2];
      if (!run(node.children, members)) return false;
      value = members[1];
      return true;
    }
    case Node::variant:
    case Node::optional:
      return run_choice(node, value);
    default:
      return run_number(node, value);
  }
}

bool Decoder::run_number(const Node& node, Value& value) {
  uint64_t number = load_bits(address_of(position), position % 8, node.bits, node.big_endian);
  position += node.bits;
  if (node.source->reversed) number = reverse_bits(number, node.bits);
  const Kind kind = node.type->kind;
  if (kind == Kind::signed_integer) number = extend_sign(number, node.bits);
  if (kind == Kind::boolean) number = number != 0 ? 1 : 0;
  if (kind == Kind::real) number = std::bit_cast<uint64_t>(real_of(number, node.bits));
  value = Value::number(kind, number, node.type.get());
  if (node.has_effects) apply_effects(node, number);
  return true;
}

/// LEB128: seven bits a byte, the lowest first.
bool Decoder::run_variable_integer(const Node& node, Value& value) {
  const bool is_signed = node.source->is_signed;
  uint64_t number = 0;
  unsigned count = 0;
  for (bool more = true; more; count += 7, position += 8) {
    if (position + 8 > limit) return fail(Fault::out_of_bytes);
    const auto byte = static_cast<uint8_t>(*address_of(position));
    if (count == 63 && byte != 0 && byte != (is_signed ? 0x7f : 1)) return fail(Fault::overlong_integer);
    number |= uint64_t{byte & 0x7fU} << count;
    more = (byte & 0x80) != 0;
  }
  count = std::min(count, 64U);
  if (is_signed) number = extend_sign(number, count);
  value = Value::number(node.type->kind, number, node.type.get());
  if (node.has_effects) {
    // Used as a timestamp, the integer sets only as many of the clock's low bits as it has.
    const uint64_t clock_before = clock;
    apply_effects(node, number);
    if ((node.roles & bit_of(Role::clock)) != 0) clock = advance_clock(clock_before, number, count);
  }
  return true;
}

bool Decoder::run_array(const Node& node, uint64_t length, Value& value) {
  if (length > limit - position + max_empty_values) return fail(Fault::out_of_bytes);
  Value* const elements = allocate(length);
  if (elements == nullptr) return false;
  value = Value::compound(node.type.get(), elements, length);
  for (uint64_t index = 0; index < length; ++index) {
    const uint64_t start = position;
    const uint64_t values_before = value_count_;
    const uint64_t empty_before = empty_count_;
    if (!run(node.children, elements + index)) return false;
    if (position != start) continue;
    empty_count_ = empty_before + 1 + (value_count_ - values_before);
    if (empty_count_ > max_empty_values) return fail(Fault::too_many_values);
  }
  return true;
}

bool Decoder::run_choice(const Node& node, Value& value) {
  const uint64_t selector = registers_[node.input_register];
  for (const Node::Choice& choice : node.choices) {
    if (!choice.range.holds(selector)) continue;
    const std::span<const Node> option(&node.children[choice.option], 1);
    if (node.code == Node::optional) return run(option, &value);
    Value* const selected = allocate(1);
    value = Value::variant(node.type.get(), choice.option, selected);
    return selected != nullptr && run(option, selected);
  }
  value = Value();
  return node.code == Node::optional || fail(Fault::no_option);
}

/// Turns UTF-16 or UTF-32 into UTF-8, up to a zero code unit within `size` bytes.
bool Decoder::run_wide_string(const Node& node, uint64_t size, Value& value) {
  const unsigned unit_bytes = node.source->code_unit_bytes;
  const auto unit = [&, first = address_of(position)](uint64_t index) {
    return static_cast<uint32_t>(load_bits(first + index * unit_bytes, 0, unit_bytes * 8, node.big_endian));
  };
  uint64_t count = 0;
  while (count < size / unit_bytes && unit(count) != 0) ++count;
  if (node.code == Node::wide_terminated_string) {
    if (count == size / unit_bytes) return fail(Fault::out_of_bytes);
    size = (count + 1) * unit_bytes;
  }
  char* const text = arena_->allocate<char>(count * max_utf8_bytes);
  char* end = text;
  for (uint64_t index = 0; index < count; ++index) {
    uint32_t code = unit(index);
    if (unit_bytes == 2 && code >> 10 == 0x36 && index + 1 < count && unit(index + 1) >> 10 == 0x37) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(++index) & 0x3ff);
    }
    end = write_utf8(end, code);
  }
  value = Value::string({text, end}, node.type.get());
  position += size * 8;
  return true;
}

}  // namespace weft::ctf
