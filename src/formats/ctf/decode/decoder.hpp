#pragma once

#include <array>
#include <span>
#include <vector>

#include "formats/ctf/decode/node.hpp"
#include "model/arena.hpp"

namespace weft::ctf {

/// This many bytes must be readable after the last one that is decoded, so that whole words can be loaded.
constexpr size_t slack_bytes = 16;

enum class Fault : uint8_t { none, out_of_bytes, no_option, too_many_values, overlong_integer };

/// Replaces a clock's low `bits` bits, assuming that they have wrapped around at most once.
inline uint64_t advance_clock(uint64_t clock, uint64_t low, unsigned bits) {
  return clock + ((low - clock) & (UINT64_MAX >> (64 - bits)));
}

/// Decodes bytes into values by running compiled nodes. Positions are in bits from the start of the packet.
class Decoder {
 public:
  explicit Decoder(uint32_t register_count) : registers_(register_count) {}

  void set_register_count(uint32_t count) { registers_.resize(count); }

  /// `bytes` is where byte `first_byte` of the packet lies. Nothing is decoded beyond `limit`.
  void attach(const std::byte* bytes, uint64_t first_byte, uint64_t limit_bits) {
    packet_address_ = reinterpret_cast<uintptr_t>(bytes) - first_byte;
    limit = limit_bits;
  }
  const std::byte* address_of(uint64_t bit) const {
    return reinterpret_cast<const std::byte*>(packet_address_ + bit / 8);
  }

  /// One value for each node, in `arena`; null if there is a fault. They point into the bytes.
  const Value* decode(std::span<const Node> nodes, model::Arena& arena) {
    arena_ = &arena;
    value_count_ = empty_count_ = 0;
    auto* const values = arena.allocate<Value>(nodes.size());
    return run(nodes, values) && (position <= limit || fail(Fault::out_of_bytes)) ? values : nullptr;
  }
  /// The same for the members of a structure.
  const Value* decode_members(const Node& structure, model::Arena& arena) {
    position = align_up(position, structure.alignment_mask);
    return decode(structure.children, arena);
  }

  /// The value of the last field with this role that was decoded since `seen` was cleared.
  std::optional<uint64_t> role(Role which) const {
    return (seen & bit_of(which)) != 0 ? std::optional(roles_[static_cast<size_t>(which)]) : std::nullopt;
  }
  unsigned role_bits(Role which) const { return role_bits_[static_cast<size_t>(which)]; }

  uint64_t position = 0;
  uint64_t limit = 0;
  uint64_t clock = 0;
  Roles seen = 0;
  Fault fault = Fault::none;

 private:
  bool run(std::span<const Node> nodes, Value* values);
  bool run_other(const Node& node, Value& value);
  bool run_number(const Node& node, Value& value);
  bool run_variable_integer(const Node& node, Value& value);
  bool run_array(const Node& node, uint64_t length, Value& value);
  bool run_choice(const Node& node, Value& value);
  bool run_wide_string(const Node& node, uint64_t size, Value& value);
  void apply_effects(const Node& node, uint64_t number);
  uint64_t length_of(const Node& node) const {
    return node.input_register != Node::no_register ? registers_[node.input_register] : node.length;
  }
  Value* allocate(uint64_t count);
  bool fail(Fault cause) {
    fault = cause;
    return false;
  }

  uintptr_t packet_address_ = 0;
  model::Arena* arena_ = nullptr;
  uint64_t value_count_ = 0;
  uint64_t empty_count_ = 0;
  std::vector<uint64_t> registers_;
  std::array<uint64_t, role_count> roles_{};
  std::array<uint8_t, role_count> role_bits_{};
};

}  // namespace weft::ctf
