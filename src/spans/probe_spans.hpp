#pragma once

#include <set>

#include "spans/scope_spans.hpp"

namespace weft::spans {

/// The calls of probed functions. Those in a goroutine nest there, on whichever threads it runs. Any other is
/// one more scope on its thread's stack, and is passed on to `scopes`.
class ProbeSpans final : public SpanSource {
 public:
  ProbeSpans(ScopeSpans& scopes, OnAbandoned on_abandoned)
      : scopes_(scopes), on_abandoned_(std::move(on_abandoned)) {}

  Span& begin(const SpanEvent& begin, uint64_t number) override;
  bool end(const SpanEvent& end, Span& ended) override;
  void take_lost(const Loss& loss, std::vector<Span>& taken) override { take_process(loss.pid, taken); }
  void take_all(std::vector<Span>& taken) override { take_process(std::nullopt, taken); }
  void for_each_open(const OnOpen& on_open) const override;

 private:
  struct GoCall {
    Span span;
    uint64_t call_frame = 0;
  };

  void note_panic(const GoCall& call);
  void take_process(std::optional<int64_t> pid, std::vector<Span>& taken);

  ScopeSpans& scopes_;
  OnAbandoned on_abandoned_;
  /// By process and goroutine, innermost last. No list is empty.
  std::map<std::pair<int64_t, uint64_t>, std::vector<GoCall>> go_calls_;
  std::set<uint32_t> abandoned_families_;  ///< The families in which a panic has abandoned a call.
};

}  // namespace weft::spans
