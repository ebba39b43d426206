#pragma once

#include <unordered_set>

#include "analysis/same_process.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "convert/perfetto/tracks.hpp"

namespace weft::convert::perfetto {

/// A stack of open scopes for each thread, even if threads of several processes have one id.
template <class Scope>
class ThreadScopes {
 public:
  std::vector<Scope>& of(const analysis::Span& span) {
    Stack& first = stacks_[span.tid];
    if (first.pid == 0) first.pid = span.pid;
    // Without an id, threads share their CPU's track.
    if (span.tid <= 0 || analysis::may_be_same_process(first.pid, span.pid)) return first.scopes;
    return stacks_[analysis::thread_in_process(span.pid, span.tid)].scopes;
  }

 private:
  struct Stack {
    int64_t pid = 0;
    std::vector<Scope> scopes;
  };
  IdMap<Stack> stacks_;
};

/// Finds the track for each end of a span. The slices of one track must nest. So a keyed span gets a track to
/// itself, as does a scope that outlasts the one that it began in. Later spans of the same kind reuse that
/// track.
class Slices {
 public:
  Slices(const Job& job, Sequence& sequence, Tracks& tracks);
  Slices(const Slices&) = delete;

  const analysis::SpanTracker& tracker() const { return tracker_; }
  /// Finds the scopes that do not nest.
  FirstPass first_pass();

  uint64_t begin(const Event& event, const Tracks::Thread& thread);
  /// The name of the span that began last, if it came from a field; otherwise null.
  const std::string* name_from_field() const {
    return field_kind_ ? &tracker_.names()[*field_kind_] : nullptr;
  }
  /// The track and the time; empty if the span's beginning is not in the trace.
  std::optional<std::pair<uint64_t, int64_t>> end(const Event& event);
  // These two end the slices that a pause or a loss cuts off.
  void resume(const Event& event) { tracker_.see_other(event); }
  void lose(const Loss& loss) { tracker_.lose(loss); }

 private:
  struct Scope {
    uint64_t number;
    uint64_t track;
  };
  struct Lane {
    uint64_t track;
    std::vector<size_t>* pool;  ///< The list of free lanes that it returns to.
  };

  /// Removes the span from its track, and returns the track.
  std::optional<uint64_t> leave_track(const analysis::Span& span);

  const Job& job_;
  Sequence& sequence_;
  Tracks& tracks_;
  analysis::SpanTracker tracker_;
  std::unordered_set<uint64_t> crossing_;  ///< The scopes that do not nest, numbered as they begin.
  uint64_t scope_count_ = 0;
  std::optional<uint32_t> field_kind_;
  std::vector<Lane> lanes_;                                                  ///< By Span::slot.
  std::map<std::pair<uint64_t, uint32_t>, std::vector<size_t>> free_lanes_;  ///< By process track and kind.
  ThreadScopes<Scope> scopes_;
};

}  // namespace weft::convert::perfetto
