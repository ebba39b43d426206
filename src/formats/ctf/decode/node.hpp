#pragma once

#include <bit>
#include <vector>

#include "formats/ctf/metadata/field_class.hpp"

namespace weft::ctf {

/// A field class at one place in a packet or event, compiled for the decoder.
struct Node {
  enum Code : uint8_t {
    // Integers of 8, 16, 32 or 64 bits on byte boundaries, in this machine's byte order.
    plain_unsigned,
    plain_signed,
    byte_boolean,
    number,  ///< Any other of fixed length.
    variable_integer,
    terminated_string,
    wide_terminated_string,  ///< UTF-16 or UTF-32.
    sized_string,
    packed_array,  ///< Of numbers that can be read where they lie.
    array,
    structure,
    variant,
    optional,
    wrapper,  ///< A structure that weft wrote around a value: its length or tag, and then the value.
  };

  struct Choice {
    Range range;
    uint32_t option;
  };

  static constexpr uint32_t no_register = UINT32_MAX;

  Code code = number;
  uint8_t bits = 0;
  bool big_endian = false;
  bool has_effects = false;  ///< Whether it has roles, or registers to set.
  Roles roles = 0;
  uint32_t alignment_mask = 0;            ///< In bits.
  uint32_t input_register = no_register;  ///< Holds its length or selector.
  uint64_t length = 0;
  TypePointer type;
  std::vector<Node> children;
  std::vector<uint32_t> output_registers;
  std::vector<Choice> choices;
  const FieldClass* source = nullptr;

  /// Whether it is a number that model::load_number can read.
  bool is_loadable() const {
    return code <= number && bits >= 8 && std::has_single_bit(bits) && alignment_mask >= 7 &&
           !source->reversed && !(source->form == FieldClass::real && bits == 16);
  }
};

constexpr uint64_t align_up(uint64_t position, uint64_t mask) { return (position + mask) & ~mask; }

}  // namespace weft::ctf
