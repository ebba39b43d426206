#include "formats/ftrace/type_maker.hpp"

#include "model/types.hpp"

namespace weft::ftrace {

weft::Field TypeMaker::field_of(const Field& field) {
  using detail::Place;
  const bool is_fixed = field.storage == Storage::fixed;
  const uint32_t length = is_fixed && field.kind != FieldKind::string ? field.size / field.element_bytes : 0;
  TypePointer& type = types_[{field.kind, field.element_bytes, field.is_signed, field.is_pointer, length}];
  if (!type) type = make_type(field, length);
  if (is_fixed) return model::fixed_field(field.name, type, field.offset, field.size);
  const Place::How how = field.storage == Storage::tail       ? Place::trailing
                         : field.storage == Storage::data_loc ? Place::data_location
                                                              : Place::relative_location;
  return {field.name, type, {how, field.offset, field.size}};
}

TypePointer TypeMaker::make_type(const Field& field, uint32_t length) const {
  if (field.kind == FieldKind::string) return model::string_type(is_swapped_);
  const bool is_bytes = field.kind == FieldKind::bytes;
  TypePointer number =
      model::integer_type(field.element_bytes * 8, field.is_signed && !is_bytes && !field.is_pointer,
                          is_swapped_, is_bytes || field.is_pointer ? 16 : 10);
  if (field.kind == FieldKind::integer) return number;
  return model::array_type(std::move(number), length != 0 ? std::optional(length) : std::nullopt,
                           is_swapped_);
}

}  // namespace weft::ftrace
