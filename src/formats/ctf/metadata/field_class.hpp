#pragma once

// How a field is encoded, in terms common to TSDL and CTF 2.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/value.hpp>

namespace weft::ctf {

/// The parts of a packet and of an event, in the order stored.
enum class Scope : uint8_t {
  packet_header,
  packet_context,
  event_header,
  common_context,
  specific_context,
  payload
};
constexpr size_t scope_count = 6;

/// What a field means to the decoder.
enum class Role : uint8_t {
  magic,
  uuid,
  stream_class_id,
  stream_id,
  total_bits,
  content_bits,
  clock,
  end_clock,
  discarded_events,
  sequence_number,
  event_class_id
};
constexpr size_t role_count = 11;
using Roles = uint16_t;
constexpr Roles bit_of(Role role) { return static_cast<Roles>(1U << static_cast<unsigned>(role)); }

enum class ByteOrder : uint8_t { of_trace, little, big };

/// Names the earlier field that gives a length or selects an option.
struct Location {
  std::optional<Scope> origin;  ///< Empty for a path that starts near the field that needs it.
  unsigned levels_up = 0;       ///< CTF 2: how many enclosing structures such a path leaves first.
  std::vector<std::string> path;
};

/// Two's complement where the selector is signed.
struct Range {
  uint64_t low = 0;
  uint64_t high = 0;
  bool holds(uint64_t value) const { return value - low <= high - low; }
};

struct FieldClass;
using ClassPointer = std::shared_ptr<const FieldClass>;

struct MemberClass {
  std::string name;  ///< As written: in TSDL, with any leading underscore.
  ClassPointer field_class;
  std::vector<Range> ranges;  ///< CTF 2: the selector's values that choose this option.
};

struct FieldClass {
  enum Form : uint8_t {
    integer,
    boolean,
    real,
    variable_integer,
    terminated_string,
    sized_string,
    array,
    structure,
    variant,
    optional
  };

  Form form = integer;
  uint64_t alignment_bits = 1;

  // Numbers.
  uint64_t bits = 0;
  ByteOrder order = ByteOrder::of_trace;  ///< Also that of a string's code units.
  bool reversed = false;  ///< Whether the bit order is the opposite of the byte order's usual.
  bool is_signed = false;
  bool is_character = false;  ///< TSDL: an array of these is a string.
  bool is_bit_map = false;
  uint8_t base = 10;
  Roles roles = 0;
  std::string clock;  ///< TSDL: the clock that it is mapped to.
  std::vector<Label> labels;

  uint8_t code_unit_bytes = 1;
  uint64_t length = 0;               ///< Of an array or sized string that has no location.
  std::optional<Location> location;  ///< Of the length or the selector.
  /// A structure's members, a variant's options, or the one element class of an array or an optional.
  std::vector<MemberClass> members;

  // Derived by finish().
  unsigned depth = 1;
  size_t weight =
      1;  ///< What a copy of it, without its members' classes, counts against the limit on fields.
  bool whole_bytes = true;  ///< Whether everything in it is a whole number of bytes long.
};

/// Checks a class against the limits and works out what follows from its members. Throws Error.
ClassPointer finish(FieldClass field_class);

/// Throws the Error for metadata that cannot be used.
[[noreturn]] void refuse(std::string reason);

}  // namespace weft::ctf
