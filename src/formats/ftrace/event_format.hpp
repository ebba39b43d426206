#pragma once

// The layout of a kernel event's records, from its `format` file in tracefs.

#include <optional>
#include <string>
#include <vector>

#include "formats/ftrace/byte_order.hpp"

namespace weft::ftrace {

enum class FieldKind : uint8_t { integer, string, bytes, integers };

enum class Storage : uint8_t {
  fixed,     ///< `size` bytes at `offset`.
  data_loc,  ///< A word at `offset` has a length in its top half, and a place in the record in its low half.
  rel_loc,   ///< The same, with the place counted from the end of that word.
  tail,      ///< From `offset` to the end of the record.
};

struct Field {
  std::string name;
  std::string type;  ///< As C spells it: "pid_t", "char[16]", "__data_loc char[]".
  uint32_t offset = 0;
  uint32_t size = 0;
  FieldKind kind = FieldKind::integer;
  Storage storage = Storage::fixed;
  uint8_t element_bytes = 1;  ///< 1, 2, 4 or 8: the size of an integer, or of each in an array.
  bool is_signed = false;
  bool is_pointer = false;

  /// The field's bytes in a record, cut to what lies inside the record.
  Bytes locate(Bytes record, Machine machine) const;

  /// An integer field's value, sign-extended if it is signed; 0 if the record is too short to hold it.
  uint64_t read_integer(Bytes record, Machine machine) const {
    if (size_t{offset} + element_bytes > record.size()) return 0;
    const uint64_t value = machine.load_unsigned(record.data() + offset, element_bytes);
    return is_signed ? sign_extend(value, element_bytes) : value;
  }
};

struct EventFormat {
  std::string system;
  std::string name;
  uint16_t id = 0;
  std::vector<Field> common_fields;  ///< common_type, common_flags and so on.
  std::vector<Field> fields;
  std::string print_format;  ///< What follows "print fmt: ".

  std::string full_name() const { return system + ':' + name; }
  /// Looks among the event's own fields, then the common ones. Null if there is none.
  const Field* find(std::string_view field_name) const;
};

/// The size of a type that the format names but does not measure; 1 if it is not a known integer.
uint8_t size_of_type(std::string_view type, Machine machine);

/// The kernel's largest event has a few dozen, but one that weft converted can have many more.
constexpr size_t max_fields = 4096;

/// Empty if the text has no name or id, or a field that makes no sense. The print format is not checked.
std::optional<EventFormat> parse_event_format(std::string_view system, std::string_view text,
                                              Machine machine);

}  // namespace weft::ftrace
