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
  int64_t tid = 0;      ///< Where it began.
  int64_t end_tid = 0;  ///< Another for a keyed span, or if a coroutine or fibre has moved to another thread.
  uint64_t number = 0;  ///< Counts the beginnings, so it is the same whenever the trace is read again.
  /// The kind of its events, by which they pair. It is `kind` too, unless the name came from a field.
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
  /// The span was open at least until then. It is `until_the_end` if nothing casts doubt on it, and the
  /// caller then takes the end of the recording, or of the thread or process. Otherwise it is where the first
  /// loss begins that may hold the span's end, or the span's own beginning if there are signs that it was
  /// left.
  int64_t open_until_ns = until_the_end;
  /// A probed call. An exception, a panic or a longjmp leaves one with no event, so `open_until_ns` holds
  /// only if none did. A stack of the thread with the function in it settles that.
  bool is_call = false;
};

}  // namespace weft::analysis
