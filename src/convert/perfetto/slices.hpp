#pragma once

#include <unordered_set>

#include "analysis/spans/span_tracker.hpp"
#include "convert/perfetto/tracks.hpp"

namespace weft::convert::perfetto {

/// Finds the track for each end of a span. The slices of one track must nest, so a keyed span, or a scope
/// that outlasts the one that it began in, has a track to itself, which later spans of its kind use again.
class Slices {
 public:
  Slices(const Job& job, Sequence& sequence, Tracks& tracks);

  const analysis::SpanTracker& tracker() const { return tracker_; }
  /// Finds the scopes that do not nest. Empty if the traces have no scopes.
  Callback<Event> preview();

  uint64_t begin(const Event& event, const Tracks::Thread& thread);
  /// The track and the time; empty if the span's beginning is not in the trace.
  std::optional<std::pair<uint64_t, int64_t>> end(const Event& event);

 private:
  struct Scope {
    uint64_t number;
    uint64_t track;
  };
  struct Lane {
    uint64_t track;
    std::vector<uint64_t>* pool;
  };

  const Job& job_;
  Sequence& sequence_;
  Tracks& tracks_;
  analysis::SpanTracker tracker_;
  std::unordered_set<uint64_t> crossing_;  ///< The spans' numbers, as are the keys of the next.
  std::unordered_map<uint64_t, Lane> lanes_;
  std::map<std::pair<uint64_t, uint32_t>, std::vector<uint64_t>> free_lanes_;  ///< By process track and kind.
  std::unordered_map<int64_t, std::vector<Scope>> scopes_by_tid_;
};

}  // namespace weft::convert::perfetto
