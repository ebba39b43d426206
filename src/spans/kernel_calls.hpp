#pragma once

#include "spans/span_source.hpp"

namespace weft::spans {

/// The calls in the kernel's function graph. They nest on their thread, and both events give the depth.
class KernelCalls final : public SpanSource {
 public:
  /// `on_cut` is told of a call whose return is missing, when a later event shows that.
  explicit KernelCalls(std::function<void(const Span&)> on_cut) : on_cut_(std::move(on_cut)) {}

  Span& begin(const SpanEvent& begin, uint64_t number) override;
  bool end(const SpanEvent& end, Span& ended) override;
  void take_lost(const Loss& loss, std::vector<Span>& taken) override;
  void take_all(std::vector<Span>& taken) override;
  void for_each_open(const OnOpen& on_open) const override;

 private:
  struct Call {
    Span span;
    int32_t depth = 0;
  };
  using Calls = std::vector<Call>;

  static int64_t thread_of(const SpanEvent& event);
  void cut_from(Calls& calls, int64_t depth) const;

  std::function<void(const Span&)> on_cut_;
  std::unordered_map<int64_t, Calls> open_;  ///< By thread, innermost last. No list is empty.
  int64_t lost_until_ns_ = INT64_MIN;
};

}  // namespace weft::spans
