#pragma once

// Pairs the events that begin and end spans, and numbers the spans. The recorder and the analyses both use
// it, so they agree on every span. Events should come in time order.

#include "spans/kernel_calls.hpp"
#include "spans/keyed_spans.hpp"
#include "spans/probe_spans.hpp"

namespace weft::spans {

class SpanPairer {
 public:
  SpanPairer();
  SpanPairer(const SpanPairer&) = delete;

  /// The span's `kind` is its family. The reference lasts until the next call.
  [[gnu::always_inline]] Span& begin(const SpanEvent& event) {
    now_ns_ = event.time_ns;
    // Filled in place: a copy would wait for the stores that made the original.
    Span& span = source_of(event).begin(event, begun_count_);
    span.kind = span.family = event.family;
    span.begin_ns = event.time_ns;
    span.pid = event.pid;
    span.tid = event.tid;
    span.number = begun_count_++;
    return span;
  }
  /// Null if its beginning was not seen, or the event cuts it off; otherwise it lasts until the next end.
  [[gnu::always_inline]] const Span* end(const SpanEvent& event) {
    now_ns_ = event.time_ns;
    if (!source_of(event).end(event, ended_)) return nullptr;
    ended_.end_ns = std::max(event.time_ns, ended_.begin_ns);
    ended_.end_tid = event.tid;
    if (!event.is_cut) [[likely]]
      return &ended_;
    on_cut(ended_);
    return nullptr;
  }
  /// Forgets the spans whose end may be among the lost events, so that no other's end is taken for theirs.
  void lose(const Loss& loss);
  /// Forgets every open span, as a pause begins at that time.
  void pause(int64_t time_ns);
  /// As SpanSource::for_each_open.
  void for_each_open(const SpanSource::OnOpen& on_open) const;

  /// Called for each span that a pause or a loss cuts off, innermost first. Its end is where the gap begins.
  std::function<void(const Span&)> on_cut = [](const Span&) {};
  /// Called for each span that seems to be abandoned, as by a longjmp. Its end is the event that shows this.
  /// If the span was only in a suspended fibre, it can still end later.
  std::function<void(const Span&)> on_abandoned = [](const Span&) {};

 private:
  SpanSource& source_of(const SpanEvent& event) { return *sources_[static_cast<size_t>(event.pairing)]; }
  void leave(Span span) const;
  void cut(std::vector<Span> spans, int64_t time_ns) const;

  ScopeSpans scopes_;
  KeyedSpans keyed_;
  ProbeSpans calls_;
  KernelCalls kernel_calls_;
  SpanSource* const sources_[4] = {&scopes_, &keyed_, &calls_, &kernel_calls_};  ///< By model::Pairing.
  Span ended_;
  int64_t now_ns_ = 0;  ///< Of the latest beginning or end.
  uint64_t begun_count_ = 0;
};

}  // namespace weft::spans
