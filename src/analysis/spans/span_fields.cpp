#include "analysis/spans/span_fields.hpp"

#include <algorithm>

#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

/// A request's events have the same fields whatever is known of it, and leave the others empty.
bool is_shown(const Field& field, const Value& value, const model::Meaning& meaning) {
  const model::RequestMeaning& request = meaning.request;
  if (request.key == nullptr) return &field != meaning.span.tail_call;
  if (&field == request.key || &field == request.link || &field == request.queued_ns) return false;
  return value.kind() == Kind::string ? !value.text().empty() : value.bits() != 0;
}

}  // namespace

void copy_span_fields(const Event& event, std::vector<SpanField>& fields) {
  for (const Field& field : event.type().fields) {
    const Value value = event.value(field);
    if (!value.has_value() || value.kind() > Kind::string ||
        !is_shown(field, value, model::meaning_of(event.type())) ||
        std::ranges::find(fields, field.name, &SpanField::name) != fields.end())
      continue;
    const bool is_text = value.kind() == Kind::string;
    fields.push_back({field.name, value.kind(), is_text ? 0 : value.bits(),
                      std::string(is_text ? value.text() : ""), field.type->base});
  }
}

}  // namespace weft::analysis
