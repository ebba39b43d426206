#pragma once

#include "spans/open_scopes.hpp"
#include "spans/span_source.hpp"

namespace weft::spans {

/// Spans that last as long as a scope in a function. They pair by their token, or with none by nesting.
///
/// ProbeSpans keeps its native calls here too, since those share a thread's stack with the scopes.
class ScopeSpans final : public SpanSource {
 public:
  /// `on_cut` is told of a span that began among lost events, and of the time when that loss ended.
  using OnCut = std::function<void(const Span&, int64_t time_ns)>;
  ScopeSpans(OnAbandoned on_abandoned, OnCut on_cut)
      : open_(std::move(on_abandoned)), on_cut_(std::move(on_cut)) {}

  Span& begin(const SpanEvent& begin, uint64_t number) override;
  bool end(const SpanEvent& end, Span& ended) override;
  void take_lost(const Loss& loss, std::vector<Span>& taken) override;
  void take_all(std::vector<Span>& taken) override;
  void for_each_open(const OnOpen& on_open) const override;

 private:
  OpenScopes open_;
  OnCut on_cut_;
  IdMap<int64_t> lost_until_by_tid_;
};

}  // namespace weft::spans
