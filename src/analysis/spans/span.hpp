#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::analysis {

struct Span {
  uint32_t kind = 0;      ///< Its place in SpanTracker::names().
  bool is_keyed = false;  ///< It belongs to a key or a goroutine, and so to no one thread.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  int64_t pid = 0;
  int64_t tid = 0;  ///< Where it began.
  /// Differs from `tid` if a keyed span, coroutine or fibre ended on another thread.
  int64_t end_tid = 0;
  uint64_t number = 0;  ///< Counts the beginnings, so it is the same whenever the trace is read again.
  /// Identifies its begin and end event types, and so what it can pair with. It equals `kind`, unless the
  /// span's name came from a field.
  uint32_t family = 0;
  // For the caller, who can set these at the beginning and finds them at the end.
  bool is_marked = false;
  size_t slot = 0;

  int64_t duration_ns() const { return end_ns - begin_ns; }
};

/// A span that has begun and not ended.
struct OpenSpan {
  static constexpr int64_t until_the_end = INT64_MAX;

  Span span;  ///< Its `end_ns` is its `begin_ns`, and its `end_tid` its `tid`.
  /// The span was open at least until this time. It is `until_the_end` if there is no sign to the contrary,
  /// and the caller then uses the end of the recording, thread or process. Otherwise it is the start of the
  /// first loss that may contain the span's end, or the span's own beginning if it seems to have been
  /// abandoned.
  int64_t open_until_ns = until_the_end;
  /// Whether it is a probed call. An exception, a panic or a longjmp abandons a call without an event, so
  /// `open_until_ns` must be confirmed by a stack of the thread that contains the function.
  bool is_call = false;
};

}  // namespace weft::analysis
