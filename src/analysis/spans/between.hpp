#pragma once

#include <weft/explain.hpp>

#include "model/meaning.hpp"

namespace weft::analysis {

/// What an event type is to the spans between two events.
struct BetweenRole {
  model::Role role = model::Role::none;  ///< Or `span_begin` or `span_end`.
  model::SpanMeaning span;
};

/// By EventType::index. Throws Error for an event or a field that the traces lack.
std::vector<BetweenRole> roles_between(const Reader& reader, const EventPair& pair);

}  // namespace weft::analysis
