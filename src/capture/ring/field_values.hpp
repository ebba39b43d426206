#pragma once

// An event's fields and its thread, as a filter sees them.

#include <optional>
#include <string_view>

#include <weft/value.hpp>

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// Where value_at finds the field of that name, or else `pid`, `tid`, `comm` or `cpu`.
std::optional<size_t> place_of(std::string_view name, const ctf_writer::EventLayout& layout);

Type type_at(size_t place, const ctf_writer::EventLayout& layout);

/// `fields` must be well formed. An array has no value.
Value value_at(size_t place, const ctf_writer::EventLayout& layout, std::string_view fields,
               const ctf_writer::Origin& origin);

}  // namespace weft::capture
