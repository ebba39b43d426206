#include "symbols/dwarf_member.hpp"

#include <fmt/core.h>

#include <vector>

namespace weft::symbols {
namespace dwarf {
namespace {

/// This also stops at a type that contains itself.
constexpr int max_member_levels = 32;

/// Without typedefs and qualifiers.
std::optional<Dwarf_Die> plain_type_of(const Dwarf_Die& entry) {
  std::optional<Dwarf_Die> type = reference(entry, DW_AT_type);
  return type && dwarf_peel_type(&*type, &*type) == 0 ? type : std::nullopt;
}

/// 0 if it is not known.
uint64_t size_of_type(std::optional<Dwarf_Die> type) {
  Dwarf_Word size = 0;
  return type && dwarf_aggregate_size(&*type, &size) == 0 ? size : 0;
}

bool is_only_declared(std::optional<Dwarf_Die> type) {
  return type && dwarf_hasattr(&*type, DW_AT_declaration) != 0;
}

bool is_structure_type(Dwarf_Die type) {
  return dwarf_tag(&type) == DW_TAG_structure_type || dwarf_tag(&type) == DW_TAG_class_type;
}

/// Outermost first. A length that is not known is 0.
std::vector<uint64_t> lengths_of(const Dwarf_Die& array) {
  std::vector<uint64_t> lengths;
  walk(array, [&](Dwarf_Die& range) {
    if (dwarf_tag(&range) != DW_TAG_subrange_type) return false;
    const bool has_bound = dwarf_hasattr(&range, DW_AT_upper_bound) != 0;
    lengths.push_back(has_bound ? number(range, DW_AT_upper_bound) + 1 : number(range, DW_AT_count));
    return false;
  });
  return lengths;
}

/// Whether it is a member or a base class that begins at a byte of its own.
bool is_whole_member(Dwarf_Die& entry) {
  const int tag = dwarf_tag(&entry);
  return (tag == DW_TAG_member || tag == DW_TAG_inheritance) && dwarf_hasattr(&entry, DW_AT_bit_size) == 0 &&
         dwarf_hasattr(&entry, DW_AT_declaration) == 0;
}

/// The member or base class that holds some bytes. An empty base class shares its place with a larger one.
std::optional<Dwarf_Die> member_holding(const Dwarf_Die& structure, uint64_t offset, uint64_t size) {
  std::optional<Dwarf_Die> found;
  walk(structure, [&](Dwarf_Die& member) {
    if (!is_whole_member(member) || dwarf_hasattr(&member, DW_AT_data_member_location) == 0) return false;
    const uint64_t begin = number(member, DW_AT_data_member_location);
    if (begin > offset) return false;
    // A type that the unit only declares reaches to the next member.
    if (found && is_only_declared(plain_type_of(*found))) found.reset();
    const std::optional<Dwarf_Die> type = plain_type_of(member);
    if (is_only_declared(type) || offset - begin + size <= size_of_type(type)) found = member;
    return false;
  });
  return found;
}

bool holds_elements(std::string_view member) {
  return member.ends_with("_elems") || member.ends_with("_elems_");
}

/// It looks into base classes and members without a name too.
std::optional<DataType::Part> member_named(const Dwarf_Die& structure,
                                           const std::function<bool(std::string_view)>& is_wanted,
                                           int level = 0) {
  std::optional<DataType::Part> own, inherited;
  walk(structure, [&](Dwarf_Die& member) {
    if (!is_whole_member(member)) return false;
    const std::string_view name = text(member, DW_AT_name);
    const uint64_t offset = number(member, DW_AT_data_member_location);
    const std::optional<Dwarf_Die> type = plain_type_of(member);
    if (!name.empty() && is_wanted(name)) own = {offset, DataType(member)};
    if (name.empty() && type && !inherited && level < max_member_levels) {
      inherited = member_named(*type, is_wanted, level + 1);
      if (inherited) inherited->offset += offset;
    }
    return false;
  });
  return own ? own : inherited;
}

}  // namespace

std::optional<uint64_t> fixed_address_of(Dwarf_Die entry) {
  Dwarf_Attribute location, indexed;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&entry, DW_AT_location, &location), &steps, &count) != 0 || count != 1)
    return std::nullopt;
  if (steps->atom == DW_OP_addr) return steps->number;
  Dwarf_Addr address = 0;
  const bool is_indexed = (steps->atom == DW_OP_addrx || steps->atom == DW_OP_GNU_addr_index) &&
                          dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
                          dwarf_formaddr(&indexed, &address) == 0;
  return is_indexed ? std::optional(address) : std::nullopt;
}

UnitVariables::UnitVariables(const Dwarf_Die& unit) {
  walk(unit, [&](Dwarf_Die& entry) {
    if (dwarf_tag(&entry) != DW_TAG_variable) return true;
    if (const std::optional<uint64_t> address = fixed_address_of(entry)) {
      by_address_.emplace(*address, entry);
    } else if (flag(entry, DW_AT_external)) {
      const std::string_view linkage_name = text(entry, DW_AT_linkage_name);
      by_symbol_.emplace(linkage_name.empty() ? text(entry, DW_AT_name) : linkage_name, entry);
    }
    return false;
  });
}

std::optional<DataType> UnitVariables::type_of(const Variable& variable) const {
  if (const auto found = by_address_.find(variable.address); found != by_address_.end())
    return DataType(found->second);
  const auto found = by_symbol_.find(variable.symbol);
  return found != by_symbol_.end() ? std::optional(DataType(found->second)) : std::nullopt;
}

}  // namespace dwarf

DataType::DataType(const Dwarf_Die& owner) : owner_(owner), type_(dwarf::plain_type_of(owner)) {}

int DataType::tag() const {
  std::optional<Dwarf_Die> type = type_;
  return type ? dwarf_tag(&*type) : 0;
}

std::string_view DataType::structure_name() const {
  if (!type_ || !dwarf::is_structure_type(*type_)) return {};
  std::string_view name = dwarf::text(*type_, DW_AT_name);
  std::optional<Dwarf_Die> alias = owner_;
  for (int level = 0; name.empty() && level < dwarf::max_member_levels; ++level) {
    if (alias) alias = dwarf::reference(*alias, DW_AT_type);
    if (alias) name = dwarf::text(*alias, DW_AT_name);
  }
  return name;
}

uint64_t DataType::size() const {
  if (!type_ || dimension_ == 0) return dwarf::size_of_type(type_);
  uint64_t size = DataType(*type_).size();
  const std::vector<uint64_t> lengths = dwarf::lengths_of(*type_);
  for (size_t index = dimension_; index < lengths.size(); ++index) size *= lengths[index];
  return size;
}

std::optional<DataType::Part> DataType::member(std::string_view name) const {
  if (!type_) return std::nullopt;
  return dwarf::member_named(*type_, [&](std::string_view other) { return other == name; });
}

std::optional<DataType> DataType::element() const {
  if (!type_) return std::nullopt;
  if (tag() != DW_TAG_array_type) {
    const std::optional<Part> inner = dwarf::member_named(*type_, dwarf::holds_elements);
    return inner && inner->type.tag() == DW_TAG_array_type ? inner->type.element() : std::nullopt;
  }
  DataType row = *this;
  return ++row.dimension_ < dwarf::lengths_of(*type_).size() ? row : DataType(*type_);
}

std::optional<DataType> DataType::pointee() const {
  const bool is_pointer =
      tag() == DW_TAG_pointer_type || tag() == DW_TAG_reference_type || tag() == DW_TAG_rvalue_reference_type;
  return type_ && is_pointer ? std::optional(DataType(*type_)) : std::nullopt;
}

std::optional<DataType> DataType::pointee_at(uint64_t offset) const {
  DataType part = *this;
  for (int level = 0; part.type_ && level < dwarf::max_member_levels; ++level) {
    const Dwarf_Die type = *part.type_;
    if (part.tag() == DW_TAG_array_type) {
      part = part.element().value_or(part);
      offset %= std::max<uint64_t>(part.size(), 1);
      continue;
    }
    if (!dwarf::is_structure_type(type)) return offset == 0 ? part.pointee() : std::nullopt;
    const std::optional<Dwarf_Die> member = dwarf::member_holding(type, offset, sizeof(uint64_t));
    if (!member) break;
    offset -= dwarf::number(*member, DW_AT_data_member_location);
    part = DataType(*member);
  }
  return std::nullopt;
}

std::optional<std::string> DataType::path_to(uint64_t offset, uint64_t size) const {
  std::string path;
  const auto with_offset = [&] { return offset == 0 ? path : fmt::format("{}+{:#x}", path, offset); };
  DataType part = *this;
  for (int level = 0; part.type_ && level < dwarf::max_member_levels; ++level) {
    const Dwarf_Die type = *part.type_;
    if (part.tag() == DW_TAG_array_type) {
      part = part.element().value_or(part);
      const uint64_t element_size = part.size();
      if (element_size == 0) return std::nullopt;
      if (offset == 0 && size > element_size) return path;
      path += fmt::format("[{}]", offset / element_size);
      offset %= element_size;
      continue;
    }
    // Which of a union's members is in use is not known. The C library's locks are unions.
    if (!dwarf::is_structure_type(type) || dwarf::is_only_declared(type)) return path;
    const std::optional<Dwarf_Die> member = dwarf::member_holding(type, offset, size);
    if (!member) return with_offset();
    const std::string_view name = dwarf::text(*member, DW_AT_name);
    const bool is_reserved = name.starts_with("__") || name.starts_with("_M_");
    // The inside of a library's type is of no interest, but the elements of a std::array are.
    if (is_reserved && !dwarf::holds_elements(name)) return path;
    if (!name.empty() && !is_reserved) path.append(".").append(name);
    offset -= dwarf::number(*member, DW_AT_data_member_location);
    part = DataType(*member);
  }
  return std::nullopt;
}

}  // namespace weft::symbols
