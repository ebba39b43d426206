#pragma once

#include <string>
#include <unordered_map>

#include "symbols/dwarf_entry.hpp"
#include "symbols/variable_table.hpp"

namespace weft::symbols {

/// The type of some data, for finding its members and elements. It lives as long as its DebugInfo.
class DataType {
 public:
  struct Part;

  /// The type of a variable, a member or whatever else has one.
  explicit DataType(const Dwarf_Die& owner);

  /// A structure's or a class's own name, or for want of one its typedef's. Empty for any other type.
  std::string_view structure_name() const;
  /// 0 if it is not known.
  uint64_t size() const;
  /// What to put after a variable's name for the smallest part of it that has some bytes: ".shards[3].lock".
  std::optional<std::string> path_to(uint64_t offset, uint64_t size) const;

  // Each is empty if the type has no such thing.
  std::optional<Part> member(std::string_view name) const;
  std::optional<DataType> element() const;
  std::optional<DataType> pointee() const;
  /// What the pointer at that offset points to, among all the members and elements within.
  std::optional<DataType> pointee_at(uint64_t offset) const;

 private:
  int tag() const;

  Dwarf_Die owner_;
  std::optional<Dwarf_Die> type_;
  size_t dimension_ = 0;  ///< How many of an array's dimensions have been indexed.
};

struct DataType::Part {
  uint64_t offset;
  DataType type;
};

namespace dwarf {

std::optional<uint64_t> fixed_address_of(Dwarf_Die entry);

/// The global and static variables that one unit defines or declares.
class UnitVariables {
 public:
  explicit UnitVariables(const Dwarf_Die& unit);
  std::optional<DataType> type_of(const Variable& variable) const;

 private:
  std::unordered_map<uint64_t, Dwarf_Die> by_address_;
  std::unordered_map<std::string_view, Dwarf_Die> by_symbol_;
};

}  // namespace dwarf
}  // namespace weft::symbols
