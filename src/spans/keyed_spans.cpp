#include "spans/keyed_spans.hpp"

namespace weft::spans {

Span& KeyedSpans::begin(const SpanEvent& begin, uint64_t /*number*/) {
  if (open_.size() > max_open_spans) erase_older_half(open_, [](const Span& span) { return span.number; });
  const Key key = {begin.family, begin.key};
  // If a key begins again, its earlier span was never ended.
  for (auto [place, last] = open_.equal_range(key); place != last; ++place) {
    if (place->second.pid == begin.pid) return place->second = {.is_keyed = true};
  }
  return open_.emplace(key, Span{.is_keyed = true})->second;
}

/// Two processes may use one key at once, so the end's own process comes first.
bool KeyedSpans::end(const SpanEvent& end, Span& ended) {
  const auto [first, last] = open_.equal_range({end.family, end.key});
  if (first == last) return false;
  const auto rank = [&](const auto& entry) {
    return std::pair(entry.second.pid != end.pid, entry.second.number);
  };
  const auto best = std::ranges::min_element(first, last, {}, rank);
  ended = best->second;
  open_.erase(best);
  return true;
}

void KeyedSpans::take_all(std::vector<Span>& taken) {
  for (const auto& [key, span] : open_) taken.push_back(span);
  open_.clear();
}

void KeyedSpans::for_each_open(const OnOpen& on_open) const {
  for (const auto& [key, span] : open_) on_open(span, false, false);
}

}  // namespace weft::spans
