#pragma once

#include <map>
#include <tuple>

#include <weft/schema.hpp>

#include "formats/ftrace/event_format.hpp"

namespace weft::ftrace {

/// Turns the fields of the kernel's records into the model's. Thousands of fields share a few dozen types.
class TypeMaker {
 public:
  explicit TypeMaker(Machine machine) : is_swapped_(machine.is_swapped) {}

  weft::Field field_of(const Field& field);

 private:
  TypePointer make_type(const Field& field, uint32_t length) const;

  bool is_swapped_;
  std::map<std::tuple<FieldKind, uint8_t, bool, bool, uint32_t>, TypePointer> types_;
};

}  // namespace weft::ftrace
