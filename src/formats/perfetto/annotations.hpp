#pragma once

#include "formats/perfetto/sequence.hpp"

namespace weft::perfetto {

/// Adds a DebugAnnotation as a field. Each entry of a dictionary or an array is a field of its own, such as
/// `data_url` or `sizes_0`. The annotation in which weft's conversion keeps an event's CPU sets `cpu`.
void add_annotation(std::string_view annotation, const IncrementalState& state, imported::Fields& fields,
                    int32_t& cpu);

}  // namespace weft::perfetto
