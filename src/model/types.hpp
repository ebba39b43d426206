#pragma once

// Helps a format to describe its fields.

#include <string>

#include <weft/schema.hpp>

namespace weft::model {

TypePointer integer_type(unsigned bits, bool is_signed, bool swapped = false, unsigned base = 10);
/// For the next two, `swapped` is the byte order of the __data_loc word that locates the value.
TypePointer string_type(bool swapped = false);
TypePointer array_type(TypePointer element, std::optional<uint64_t> length = {}, bool swapped = false);

/// A field of `size` bytes at a fixed offset in its record, read in the quickest way that its type allows.
/// Numbers, and the elements of arrays, must be of 8, 16, 32 or 64 bits.
Field fixed_field(std::string name, TypePointer type, uint32_t offset, uint32_t size);

/// A number of 8, 16, 32 or 64 bits, stored as `type` says.
Value load_number(const Type& type, const std::byte* from);

}  // namespace weft::model
