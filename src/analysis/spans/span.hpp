#pragma once

#include "spans/span.hpp"

namespace weft::analysis {

using spans::Span;

/// A span that has begun and not ended.
struct OpenSpan {
  static constexpr int64_t until_the_end = INT64_MAX;

  Span span;  ///< Its `end_ns` is its `begin_ns`, and its `end_tid` its `tid`.
  /// The span was open at least until this time. It is `until_the_end` if there is no sign to the contrary,
  /// and the caller then uses the end of the recording, thread or process. Otherwise it is the start of the
  /// first loss that may contain the span's end.
  int64_t open_until_ns = until_the_end;
  /// Whether it is a probed call. An exception, a panic or a longjmp abandons a call without an event, so
  /// `open_until_ns` must be confirmed by a stack of the thread that contains the function.
  bool is_call = false;
  /// It seems to have been abandoned, so it is open only as far as stacks show.
  bool is_doubtful = false;
};

}  // namespace weft::analysis
