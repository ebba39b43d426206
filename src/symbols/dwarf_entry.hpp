#pragma once

// Small tools for libdw's debugging information entries.

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <functional>
#include <optional>
#include <string_view>

namespace weft::symbols::dwarf {

/// Visits what lies below `parent`, going deeper wherever `visit` returns true.
inline void walk(Dwarf_Die parent, const std::function<bool(Dwarf_Die&)>& visit, int depth = 0) {
  constexpr int max_nesting = 256;
  Dwarf_Die child;
  if (depth > max_nesting || dwarf_child(&parent, &child) != 0) return;
  do {
    if (visit(child)) walk(child, visit, depth + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

// These read an attribute of the entry, or of the one that it is a copy or the definition of.

inline uint64_t number(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr_integrate(&entry, name, &attribute), &value);
  return value;
}

inline bool flag(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  bool value = false;
  dwarf_formflag(dwarf_attr_integrate(&entry, name, &attribute), &value);
  return value;
}

/// Empty if there is none.
inline std::string_view text(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* const value = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return value == nullptr ? "" : value;
}

inline std::optional<Dwarf_Die> reference(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Die other;
  if (dwarf_formref_die(dwarf_attr_integrate(&entry, name, &attribute), &other) == nullptr) return {};
  return other;
}

}  // namespace weft::symbols::dwarf
