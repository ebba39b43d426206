#pragma once

#include <array>

#include "capture/keep/detail_writer.hpp"
#include "spans/span.hpp"

namespace weft::capture {

/// Picks a few fast spans on either side of a slow one, for `weft explain` to compare it with. A service that
/// is not busy may have none in the time that is kept in any case.
class TypicalSpans {
 public:
  explicit TypicalSpans(DetailWriter& writer) : writer_(writer) {}

  /// Events before `held_since_ns` have left memory.
  void see_fast(const spans::Span& span, uint64_t held_since_ns) {
    Kind& kind = kind_of(span);
    const Recent recent = {span.number, static_cast<uint64_t>(span.begin_ns)};
    if (kind.wanted_count != 0) [[unlikely]]
      return pick(kind, recent, held_since_ns);
    kind.recent[kind.next++ % kind.recent.size()] = recent;
  }
  void see_slow(const spans::Span& span, uint64_t held_since_ns) {
    constexpr int64_t min_period_ns = 1'000'000'000;
    Kind& kind = kind_of(span);
    if (span.end_ns < kind.next_pick_ns) return;
    kind.next_pick_ns = span.end_ns + min_period_ns;
    kind.wanted_count = 2 * kind.recent.size();
    for (const Recent& recent : std::exchange(kind.recent, {})) pick(kind, recent, held_since_ns);
  }

 private:
  struct Recent {
    uint64_t number = 0;
    uint64_t begin_ns = 0;
  };
  struct Kind {
    std::array<Recent, 8> recent;
    size_t next = 0;
    size_t wanted_count = 0;
    int64_t next_pick_ns = 0;
  };

  Kind& kind_of(const spans::Span& span) {
    if (span.family >= kinds_.size()) [[unlikely]]
      kinds_.resize(span.family + 1);
    return kinds_[span.family];
  }
  void pick(Kind& kind, const Recent& span, uint64_t held_since_ns) {
    if (span.begin_ns < held_since_ns) return;
    --kind.wanted_count;
    writer_.want(span.number, DetailWriter::Reason::typical, held_since_ns);
  }

  DetailWriter& writer_;
  std::vector<Kind> kinds_;
};

}  // namespace weft::capture
