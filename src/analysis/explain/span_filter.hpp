#pragma once

#include <unordered_map>

#include "analysis/spans/span.hpp"
#include "reader/event_filter.hpp"

namespace weft::analysis {

/// A condition on the fields of a span: those of its beginning, and of its end where the beginning has none
/// of that name.
class SpanFilter {
 public:
  /// `types` begin and end the spans. Throws Error for a name that none of them has.
  SpanFilter(std::string_view expression, std::span<const EventType* const> types, size_t type_count)
      : filter_(expression, types, type_count, true) {}

  /// False if the beginning rules the span out. Otherwise `matches` has the last word.
  bool may_match(const Span& span, const Event& beginning) {
    if (filter_.finds_all_names(beginning.type())) return filter_.matches(beginning);
    filter_.compare(beginning, undecided_[span.number]);
    return true;
  }

  /// Call this once for a span. `end` is null if the span has none.
  bool matches(const Span& span, const Event* end) {
    auto outcomes = undecided_.extract(span.number);
    if (outcomes.empty()) return true;
    if (end != nullptr) filter_.compare(*end, outcomes.mapped());
    return filter_.matches(outcomes.mapped());
  }

 private:
  reader::EventFilter filter_;
  std::unordered_map<uint64_t, reader::EventFilter::Outcomes> undecided_;  ///< By the span's number.
};

}  // namespace weft::analysis
