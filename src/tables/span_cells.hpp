#pragma once

// What the tables `spans` and `parts` both say of a span.

#include <weft/explain.hpp>

#include "analysis/spans/span.hpp"
#include "present/text/output.hpp"
#include "tables/derived_table.hpp"

namespace weft::tables {

/// The Span::number of a command, which has no events of its own.
constexpr uint64_t command_number = UINT64_MAX;

/// It is the same in every scan of the same traces and range of time.
inline int64_t span_id(const PassInput& input, uint64_t number) {
  return static_cast<int64_t>((input.group[0] << 40) + number + 1);
}

/// The fields as a JSON object, which is written to `output`.
Value fields_cell(const std::vector<SpanField>& fields, present::Output& output);
/// A request's name with its numbers and ids folded, which is written to `text`.
Value endpoint_cell(const std::vector<SpanField>& fields, std::string_view name_field, std::string& text);
/// The field that names the requests of a trace; empty if it has none.
std::string request_name_field(const Reader& reader);

/// Says so if a trace has only its slow spans.
void warn_of_omitted_spans(const PassInput& input);

}  // namespace weft::tables
