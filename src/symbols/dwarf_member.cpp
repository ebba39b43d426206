#include "symbols/dwarf_member.hpp"

#include <fmt/core.h>

#include <vector>

namespace weft::symbols::dwarf {
namespace {

/// This also stops at a type that contains itself.
constexpr int max_member_levels = 32;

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

bool describes_variable(const Dwarf_Die& entry, const Variable& variable) {
  if (const std::optional<uint64_t> address = fixed_address_of(entry)) return *address == variable.address;
  const std::string_view linkage_name = text(entry, DW_AT_linkage_name);
  return flag(entry, DW_AT_external) &&
         (linkage_name.empty() ? text(entry, DW_AT_name) : linkage_name) == variable.symbol;
}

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

/// Gives the index in each dimension, and leaves in `offset` the place within that element.
std::string index_into(const Dwarf_Die& array, uint64_t element_size, uint64_t& offset) {
  std::vector<uint64_t> counts;
  walk(array, [&](Dwarf_Die& range) {
    if (dwarf_tag(&range) == DW_TAG_subrange_type)
      counts.push_back(dwarf_hasattr(&range, DW_AT_count) != 0 ? number(range, DW_AT_count)
                                                               : number(range, DW_AT_upper_bound) + 1);
    return false;
  });
  uint64_t index = offset / element_size;
  offset %= element_size;
  std::string inner;
  for (; counts.size() > 1 && counts.back() != 0; counts.pop_back()) {
    inner.insert(0, fmt::format("[{}]", index % counts.back()));
    index /= counts.back();
  }
  return fmt::format("[{}]{}", index, inner);
}

/// The member or base class that holds an offset. An empty base class shares its place with a larger one.
std::optional<Dwarf_Die> member_holding(const Dwarf_Die& structure, uint64_t offset) {
  std::optional<Dwarf_Die> found;
  walk(structure, [&](Dwarf_Die& member) {
    const int tag = dwarf_tag(&member);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(&member, DW_AT_data_member_location) == 0)
      return false;
    const uint64_t begin = number(member, DW_AT_data_member_location);
    if (begin > offset) return false;
    // A type that the unit only declares reaches to the next member.
    if (found && is_only_declared(plain_type_of(*found))) found.reset();
    const std::optional<Dwarf_Die> type = plain_type_of(member);
    const uint64_t size = size_of_type(type);
    // The futex is aligned and four bytes long, so it is in no smaller member.
    if (is_only_declared(type) || (size >= sizeof(uint32_t) && offset - begin < size)) found = member;
    return false;
  });
  return found;
}

std::optional<std::string> path_within(const Dwarf_Die& variable, uint64_t offset) {
  std::string path;
  std::optional<Dwarf_Die> type = plain_type_of(variable);
  for (int level = 0; type && level < max_member_levels; ++level) {
    if (dwarf_tag(&*type) == DW_TAG_array_type) {
      const std::optional<Dwarf_Die> element = plain_type_of(*type);
      const uint64_t size = size_of_type(element);
      if (size == 0) return std::nullopt;
      path += index_into(*type, size, offset);
      type = element;
      continue;
    }
    // Which of a union's members is in use is not known. The C library's locks are unions.
    if (!is_structure_type(*type) || is_only_declared(type)) return path;
    const std::optional<Dwarf_Die> member = member_holding(*type, offset);
    if (!member) return offset == 0 ? std::optional(path) : fmt::format("{}+{:#x}", path, offset);
    const std::string_view name = text(*member, DW_AT_name);
    const bool is_reserved = name.starts_with("__") || name.starts_with("_M_");
    // The inside of a library's lock is of no interest, but the elements of a std::array are.
    if (is_reserved && !name.ends_with("_elems") && !name.ends_with("_elems_")) return path;
    if (!name.empty() && !is_reserved) path.append(".").append(name);
    offset -= number(*member, DW_AT_data_member_location);
    type = plain_type_of(*member);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_member(const Dwarf_Die& unit, const Variable& variable, uint64_t offset) {
  std::optional<std::string> path;
  walk(unit, [&](Dwarf_Die& entry) {
    if (!path && dwarf_tag(&entry) == DW_TAG_variable && describes_variable(entry, variable))
      path = path_within(entry, offset);
    return !path;
  });
  return path;
}

}  // namespace weft::symbols::dwarf
