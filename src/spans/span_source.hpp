#pragma once

// One way of pairing the events that begin and end spans. SpanPairer has one source for each model::Pairing.
//
// A new kind of span takes a value of model::Pairing, the format's declaration of its events, a class derived
// from this one, and a member of SpanPairer. If its events pair by a key or by nesting, the
// declaration is all that it takes.

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include <weft/event.hpp>

#include "model/meaning.hpp"
#include "spans/span.hpp"

namespace weft::spans {

/// An event that begins or ends a span.
struct SpanEvent {
  model::Pairing pairing;
  uint32_t family;  ///< As in Span.
  int64_t time_ns;
  int64_t pid, tid;
  ScopeId scope;
  /// Of a keyed span, its key; of a probed call, its goroutine, or 0.
  uint64_t key = 0;
  bool is_cut = false;  ///< An end that says only that the real one will not come.
  int32_t depth = 0;    ///< Of a call in the kernel's function graph.
  uint32_t cpu = 0;     ///< Of the same.
};

class SpanSource {
 public:
  /// Called for a span that seems to be abandoned: its thread or goroutine has left it with no end event.
  using OnAbandoned = std::function<void(const Span&)>;
  /// `is_call` is set for a probed call. `is_doubtful` is set if there are signs that the span was abandoned.
  using OnOpen = std::function<void(const Span&, bool is_call, bool is_doubtful)>;

  /// Spans that never end must not fill the memory, so a source gives up the oldest beyond this many.
  static constexpr size_t max_open_spans = 1 << 18;

  SpanSource() = default;
  SpanSource(const SpanSource&) = delete;
  virtual ~SpanSource() = default;

  /// Stores a span, which will have this Span::number, and sets its `is_keyed`. The caller fills in the rest.
  /// The reference lasts until the next call.
  virtual Span& begin(const SpanEvent& begin, uint64_t number) = 0;
  /// Moves the span that this event ends into `ended`. False if there is none.
  virtual bool end(const SpanEvent& end, Span& ended) = 0;

  /// Moves into `taken` the spans that could be paired with the wrong end, if their own end is among the lost
  /// events.
  virtual void take_lost(const Loss& loss, std::vector<Span>& taken) = 0;
  virtual void take_all(std::vector<Span>& taken) = 0;
  /// Visits the open spans in any order, except those that are known to be abandoned.
  virtual void for_each_open(const OnOpen& on_open) const = 0;
};

/// Erases the older half of a map's entries. `number_of` gives the Span::number that stands for a value.
void erase_older_half(auto& map, const auto& number_of) {
  std::vector<uint64_t> numbers;
  numbers.reserve(map.size());
  for (const auto& [key, value] : map) numbers.push_back(number_of(value));
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::nth_element(numbers.begin(), middle, numbers.end());
  std::erase_if(map, [&](const auto& entry) { return number_of(entry.second) <= *middle; });
}

}  // namespace weft::spans
