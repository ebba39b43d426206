#pragma once

// Memory on the heap has no name, but the pointer through which an instruction reaches it has a type.

#include "analysis/crashes/trail.hpp"

namespace weft::analysis::crashes {

/// What a pointer points to.
struct Object {
  symbols::DataType type;
  uint64_t address = 0;
  bool is_element = false;  ///< An index has led here from the object that the pointer points to.

  /// "((node*)0x4052a0)->next". Empty unless one member of a structure has all those bytes.
  std::string name_of(uint64_t begin, uint64_t size) const;
};

/// The object through which the instruction at `point` reaches `address`. Empty unless its pointer comes from
/// a variable of that function or a global one, directly or by way of other objects' members.
std::optional<Object> find_object(Searcher& searcher, Point point, uint64_t address);
/// The same, for the arguments of a call.
std::optional<Object> find_argument(Searcher& searcher, Point call, uint64_t address);

/// Whether an operand of the instruction at `point` comes from a pointer, in the same way.
bool holds_pointer(Searcher& searcher, Point point, const x86::Operand& operand);

}  // namespace weft::analysis::crashes
