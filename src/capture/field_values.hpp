#pragma once

// An event's fields and its thread, as a filter sees them.

#include <optional>
#include <string_view>

#include <weft/value.hpp>

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// The index that value_at takes for each name. A name is a field, or else `pid`, `tid`, `comm` or `cpu`.
/// Returns nothing if any name is unknown.
std::optional<std::vector<size_t>> find_field_indices(const std::vector<std::string>& names,
                                                      const ctf_writer::EventLayout& layout);

Type type_at(size_t index, const ctf_writer::EventLayout& layout);

/// `fields`, which start with the context, must be well formed. An array has no value.
Value value_at(size_t index, const ctf_writer::EventLayout& layout, std::string_view fields,
               const ctf_writer::Origin& origin);

/// What follows the context in `fields`, which must be well formed.
std::string_view without_context(const ctf_writer::EventLayout& layout, std::string_view fields);

}  // namespace weft::capture
