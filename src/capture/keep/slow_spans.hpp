#pragma once

// Decides which slow spans get their detail, and from that how much is kept at each moment.
//
//                    lead │◄──────────────────── the span ─────────────────────►│
//   a short one    ───────────────────────────── all ─────────────────────────────
//   a long one     ─── all ───┼─── quiet threads ───┼────── none ──────┼── all ───
//                        1/32 of the allowance     1/16
//
// All spans share an allowance of bytes, of which each kind can have half. As a kind's runs low, it is saved
// for spans that are slower than those kept lately.

#include "capture/keep/detail_writer.hpp"
#include "spans/span.hpp"

namespace weft::capture {

class SlowSpans {
 public:
  /// Kept before a span. A short wait borrows its stack from an earlier one, of up to 9 ms before.
  static constexpr uint64_t lead_ns = 10'000'000;

  struct Step {
    Detail detail = Detail::none;
    uint64_t until_ns;
    std::set<int64_t> slow_tids;
  };

  SlowSpans(DetailWriter& writer, uint64_t threshold_ns, uint64_t hourly_bytes)
      : writer_(writer), threshold_ns_(threshold_ns), hourly_bytes_(hourly_bytes), bytes_(hourly_bytes) {}

  // These take the spans that are slow, and those whose beginning must leave memory before that is known.
  // `is_held` says whether the beginning is still there.

  /// Each round of these calls ends with end_unseen().
  void see_open(const spans::Span& span, bool is_held, uint64_t now_ns);
  /// The open spans that this round has not seen were abandoned.
  void end_unseen(uint64_t now_ns);
  void see_end(const spans::Span& span, bool is_held, bool is_cut);
  /// The recording stopped at that time, so the open spans will have no end.
  void see_stop(uint64_t time_ns);

  /// What to keep from `time_ns` on, until `limit_ns` at the latest.
  Step plan(uint64_t time_ns, uint64_t limit_ns);
  /// What was written in the last step.
  void charge(uint64_t bytes);

  /// How many have had their detail.
  uint64_t kept_count() const { return kept_count_; }

 private:
  struct Entry {
    int64_t tid, end_tid;
    uint64_t begin_ns;
    uint64_t end_ns;                                      ///< Of an open span, when it was last seen.
    uint64_t tail_ns = UINT64_MAX, last_ns = UINT64_MAX;  ///< All is kept between these, once it has ended.
    bool is_begun = false;                                ///< Whether its beginning goes into the trace.
    bool is_kept = false;
    bool is_spent = false;
    uint64_t next_judgement_ns = 0;  ///< The length at which one that was refused gets another chance.
    uint64_t bytes_before = 0;

    bool is_open() const { return last_ns == UINT64_MAX; }
    uint64_t length_ns() const { return end_ns - begin_ns; }
  };
  struct Kind {
    Allowance bytes;
    std::map<uint64_t, Entry> entries;  ///< By number.
    /// A span that has yet to be judged must be longer than this, as so many are waiting.
    uint64_t min_length_ns = 0;
    uint64_t longest_kept_ns = 0;
    uint64_t longest_kept_at_ns = 0;
    bool is_charged = false;
  };

  Entry* find_or_add(const spans::Span& span, bool is_held, uint64_t end_ns);
  static void thin_out(Kind& kind);
  static void close(Entry& entry, uint64_t end_ns, uint64_t tail_length_ns);
  bool deserves_detail(Kind& kind, uint64_t length_ns, uint64_t time_ns);
  /// Returns whether the entry is still needed.
  bool plan_span(Kind& kind, uint64_t number, Entry& entry, uint64_t time_ns, Step& step);

  DetailWriter& writer_;
  uint64_t threshold_ns_;
  uint64_t hourly_bytes_;
  Allowance bytes_;
  std::map<uint32_t, Kind> kinds_;
  uint64_t written_bytes_ = 0;
  uint64_t kept_count_ = 0;
};

}  // namespace weft::capture
