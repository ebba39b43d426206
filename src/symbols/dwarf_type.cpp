#include "symbols/dwarf_type.hpp"

#include <algorithm>
#include <bit>

namespace weft::symbols::dwarf {
namespace {

using Kind = Parameter::Kind;

/// Nothing larger is passed in registers.
constexpr uint64_t max_structure_bytes = 256;
/// The most members that are read for one parameter. This also stops at a type that contains itself.
constexpr int max_members = 128;

/// A pointer to mutable characters is often a buffer that has yet to be filled.
bool points_to_text(const Dwarf_Die& pointer) {
  auto target = reference(pointer, DW_AT_type);
  return target && dwarf_tag(&*target) == DW_TAG_const_type && dwarf_peel_type(&*target, &*target) == 0 &&
         text(*target, DW_AT_name) == "char";
}

bool is_string_type(Dwarf_Die type) {
  constexpr unsigned go_kind = 0x2900, go_string_kind = 24;
  const std::string_view name = text(type, DW_AT_name);
  return number(type, go_kind) == go_string_kind || name == "&str" ||
         name.starts_with("basic_string_view<char,");
}

Kind kind_of_number(const Dwarf_Die& type) {
  // gcc gives an enumeration an encoding of its own, and clang only an underlying type.
  auto below = reference(type, DW_AT_type);
  const bool has_below = below && dwarf_peel_type(&*below, &*below) == 0;
  switch (number(has_below ? *below : type, DW_AT_encoding)) {
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
      return Kind::unsigned_integer;
    case DW_ATE_boolean:
      return Kind::boolean;
    case DW_ATE_float:
    case DW_ATE_decimal_float:
      return Kind::floating;
    default:
      return Kind::signed_integer;
  }
}

class TypeReader {
 public:
  Parameter read(const Dwarf_Die& entry) {
    auto type = reference(entry, DW_AT_type);
    const bool is_known = --budget_ > 0 && type && dwarf_peel_type(&*type, &*type) == 0;
    Parameter parameter = is_known ? read_type(*type) : Parameter{};
    parameter.name = text(entry, DW_AT_name);
    return parameter;
  }

 private:
  Parameter read_type(Dwarf_Die type) {
    const int tag = dwarf_tag(&type);
    if (tag == DW_TAG_pointer_type) return {.kind = points_to_text(type) ? Kind::text : Kind::pointer};
    // Only Go has values of function type, and they are pointers.
    if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type || tag == DW_TAG_subroutine_type)
      return {.kind = Kind::pointer};
    Dwarf_Word bytes = 0;
    if (dwarf_aggregate_size(&type, &bytes) != 0 || bytes > max_structure_bytes) return {};
    const auto size = static_cast<uint32_t>(bytes);
    if (size == 0) return {.kind = Kind::structure, .size = 0};
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) return read_structure(type, size);
    if (tag == DW_TAG_array_type) {
      Parameter element = read(type);
      return element.size == size ? element : Parameter{.size = size};
    }
    if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) return {.size = size};
    if (number(type, DW_AT_encoding) == DW_ATE_complex_float) {
      return {
          .kind = Kind::structure,
          .size = size,
          .members = {{"real", Kind::floating, size / 2}, {"imaginary", Kind::floating, size / 2, size / 2}}};
    }
    const Kind kind = kind_of_number(type);
    return {.kind = kind == Kind::floating || (size <= 8 && std::has_single_bit(size)) ? kind : Kind::other,
            .size = size};
  }

  Parameter read_structure(const Dwarf_Die& type, uint32_t size) {
    Parameter structure = {.kind = Kind::structure, .size = size};
    walk(type, [&](Dwarf_Die& entry) {
      const int tag = dwarf_tag(&entry);
      if (tag == DW_TAG_variant_part || dwarf_hasattr(&entry, DW_AT_bit_size) != 0)
        structure.kind = Kind::other;
      if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || flag(entry, DW_AT_declaration)) return false;
      Dwarf_Attribute attribute;
      Dwarf_Word offset = 0;
      if (dwarf_formudata(dwarf_attr(&entry, DW_AT_data_member_location, &attribute), &offset) != 0 ||
          offset > size)
        structure.kind = Kind::other;
      Parameter& member = structure.members.emplace_back(read(entry));
      member.offset = static_cast<uint32_t>(offset);
      // A member is not read as text: another member may hold its length, and there may be no NUL.
      if (member.kind == Kind::text) member.kind = Kind::pointer;
      return false;
    });
    if (structure.kind == Kind::other) return {.size = size};
    if (is_string_type(type) && structure.members.size() == 2 &&
        std::ranges::count(structure.members, Kind::pointer, &Parameter::kind) == 1) {
      structure.kind = Kind::counted_text;
      if (structure.members[0].kind != Kind::pointer) std::swap(structure.members[0], structure.members[1]);
    }
    return structure;
  }

  int budget_ = max_members;
};

}  // namespace

Parameter describe(Dwarf_Die entry) { return TypeReader().read(entry); }

}  // namespace weft::symbols::dwarf
