#include "spans/span_pairer.hpp"

namespace weft::spans {

SpanPairer::SpanPairer()
    : scopes_([this](const Span& span) { leave(span); },
              [this](const Span& span, int64_t time_ns) { cut({span}, time_ns); }),
      calls_(scopes_, [this](const Span& span) { leave(span); }),
      kernel_calls_([this](const Span& span) { cut({span}, now_ns_); }) {}

void SpanPairer::leave(Span span) const {
  span.end_ns = std::max(now_ns_, span.begin_ns);
  on_abandoned(span);
}

void SpanPairer::cut(std::vector<Span> spans, int64_t time_ns) const {
  std::ranges::sort(spans, std::greater(), &Span::number);
  for (Span& span : spans) {
    span.end_ns = std::max(time_ns, span.begin_ns);
    on_cut(span);
  }
}

void SpanPairer::lose(const Loss& loss) {
  std::vector<Span> spans;
  for (SpanSource* source : sources_) source->take_lost(loss, spans);
  cut(std::move(spans), loss.begin_ns);
}

void SpanPairer::pause(int64_t time_ns) {
  std::vector<Span> spans;
  for (SpanSource* source : sources_) source->take_all(spans);
  cut(std::move(spans), time_ns);
}

void SpanPairer::for_each_open(const SpanSource::OnOpen& on_open) const {
  for (const SpanSource* source : sources_) source->for_each_open(on_open);
}

}  // namespace weft::spans
