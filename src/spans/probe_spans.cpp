#include "spans/probe_spans.hpp"

namespace weft::spans {
namespace {

constexpr size_t max_nested_go_calls = 1 << 14;

}  // namespace

Span& ProbeSpans::begin(const SpanEvent& begin, uint64_t number) {
  const uint64_t goroutine = begin.key;
  if (goroutine == 0) return scopes_.begin(begin, number);
  if (go_calls_.size() > max_open_spans)
    erase_older_half(go_calls_, [](const std::vector<GoCall>& calls) { return calls.back().span.number; });
  std::vector<GoCall>& calls = go_calls_[{begin.pid, goroutine}];
  const uint64_t call_frame = begin.scope.value;
  // An earlier call in the same frame was abandoned by a panic. But a call of another function there may be a
  // wrapper of this one.
  if (call_frame != 0 && !calls.empty() && calls.back().call_frame == call_frame &&
      calls.back().span.family == begin.family) {
    note_panic(calls.back());
    calls.pop_back();
  }
  if (calls.size() == max_nested_go_calls)
    calls.erase(calls.begin(), calls.begin() + max_nested_go_calls / 2);
  return calls.emplace_back(GoCall{{.is_keyed = true}, call_frame}).span;
}

bool ProbeSpans::end(const SpanEvent& end, Span& ended) {
  const uint64_t goroutine = end.key;
  if (goroutine == 0) return scopes_.end(end, ended);
  const auto place = go_calls_.find({end.pid, goroutine});
  if (place == go_calls_.end()) return false;
  std::vector<GoCall>& calls = place->second;
  const uint64_t call_frame = end.scope.value;
  const auto call = std::find_if(calls.rbegin(), calls.rend(), [&](const GoCall& open) {
    return open.span.family == end.family && open.call_frame == call_frame;
  });
  if (call == calls.rend()) return false;
  ended = call->span;
  // A goroutine's calls nest, so any that are still open inside this one were abandoned by a panic.
  for (auto inner = calls.rbegin(); inner != call; ++inner) note_panic(*inner);
  calls.erase(std::next(call).base(), calls.end());
  if (calls.empty()) go_calls_.erase(place);
  return true;
}

void ProbeSpans::note_panic(const GoCall& call) {
  abandoned_families_.insert(call.span.family);
  on_abandoned_(call.span);
}

/// With no `pid`, it takes the calls of every process.
void ProbeSpans::take_process(std::optional<int64_t> pid, std::vector<Span>& taken) {
  const auto first = pid ? go_calls_.lower_bound({*pid, 0}) : go_calls_.begin();
  const auto last = pid ? go_calls_.upper_bound({*pid, UINT64_MAX}) : go_calls_.end();
  for (auto place = first; place != last; ++place) {
    for (const GoCall& call : place->second) taken.push_back(call.span);
  }
  go_calls_.erase(first, last);
}

void ProbeSpans::for_each_open(const OnOpen& on_open) const {
  for (const auto& [owner, calls] : go_calls_) {
    for (const GoCall& call : calls) on_open(call.span, true, abandoned_families_.contains(call.span.family));
  }
}

}  // namespace weft::spans
