#pragma once

#include "spans/span_source.hpp"

namespace weft::spans {

/// Spans whose two events carry the same key, and may be in different threads or processes.
class KeyedSpans final : public SpanSource {
 public:
  Span& begin(const SpanEvent& begin, uint64_t number) override;
  bool end(const SpanEvent& end, Span& ended) override;
  /// A loss cannot make keyed spans pair wrongly, so nothing is taken.
  void take_lost(const Loss& /*loss*/, std::vector<Span>& /*taken*/) override {}
  void take_all(std::vector<Span>& taken) override;
  void for_each_open(const OnOpen& on_open) const override;

 private:
  struct Key {
    uint32_t family;
    uint64_t key;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.key * 31 + key.family; }
  };

  std::unordered_multimap<Key, Span, KeyHash> open_;
};

}  // namespace weft::spans
