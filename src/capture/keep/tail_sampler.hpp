#pragma once

// --keep-slower-than: counts every span, and writes detail only around the slow ones.
//
// The sinks hold their events in memory, and two passes follow them in time order:
//
//   ───── written or omitted ─────┬───────── held ─────────┬── being drained ──► now
//                           released_ns               paired_ns
//
// The first pairs the spans as soon as every source has been drained, counts them, and so learns of the slow
// ones. The second runs half a second behind it, and writes what SlowSpans wants. It also waits for a span
// that is open and not yet slow, for as long as the memory lasts.

#include "capture/keep/slow_spans.hpp"
#include "capture/keep/span_counts.hpp"
#include "capture/keep/typical_spans.hpp"
#include "capture/options.hpp"

namespace weft::capture {

class TailSampler {
 public:
  /// No event is older than `start_ns`.
  TailSampler(const ctf_writer::TraceWriter& trace, ctf_writer::SinkGroup& sinks, const KeepOptions& options,
              uint64_t start_ns);
  TailSampler(const TailSampler&) = delete;

  /// Takes over what becomes of the sink's events.
  void add(ctf_writer::EventSink& sink);

  /// The sinks have every event before `drained_ns`, as far as is known, but for spans that began from
  /// `unwritten_ns` on. It does a bounded amount of work, and returns whether more is due.
  bool advance(uint64_t drained_ns, uint64_t unwritten_ns, uint64_t now_ns);
  void pause(uint64_t time_ns) { pauses_ns_.push_back(time_ns); }
  /// For a snapshot: writes the counts up to now, and all that is held.
  void keep_held(uint64_t now_ns);
  /// The sources were told to stop at `stopped_ns`, and have been drained since.
  void finish(uint64_t stopped_ns, uint64_t now_ns);

  /// What is kept of earlier events has been given to the sinks, but for the last events of threads.
  uint64_t released_ns() const { return released_ns_; }
  bool has_kept_process(uint32_t pid) const { return writer_.has_written_process(pid); }
  const SpanCounts& counts() const { return counts_; }
  uint64_t kept_count() const { return slow_.kept_count(); }

 private:
  friend EventMerger;

  // The first pass, for EventMerger.
  static bool admits(const HoldingSink& source, HeldRun& run);
  static bool skips(const HoldingSink&, const HeldRun&, uint32_t) { return false; }
  void see(const HeldEvent& event);
  static void finish(HeldRun&) {}

  uint64_t collect();
  spans::Span& begin_span(const spans::SpanEvent& input, const HeldEvent& event);
  void pair_until(uint64_t time_ns);
  void see_end(const spans::Span& span, bool is_cut);
  bool is_held(const spans::Span& span) const;
  uint64_t review_open_spans(uint64_t release_ns);
  void release_until(uint64_t time_ns);
  void free_memory(uint64_t drained_ns, uint64_t now_ns);
  uint64_t held_bytes() const;

  uint64_t threshold_ns_;
  const ctf_writer::SinkGroup& group_;
  std::deque<HoldingSink> sinks_;
  EventKinds kinds_;
  EventMerger pairing_{sinks_, kinds_}, releasing_{sinks_, kinds_};
  spans::SpanPairer pairer_;
  SpanCounts counts_;
  DetailWriter writer_;
  SlowSpans slow_;
  TypicalSpans typical_{writer_};

  std::multimap<uint64_t, ctf_writer::Loss> losses_;  ///< Of spans' events, by when they begin.
  std::deque<uint64_t> pauses_ns_;
  uint64_t paired_ns_, released_ns_;
  uint64_t next_review_ns_ = 0;
  uint64_t releasable_ns_ = 0;  ///< As of the last review.
  uint64_t marked_generation_ = 0;
  uint64_t keeps_all_until_ns_ = 0;
  /// SlowSpans may know a span that began before this, though it is fast.
  uint64_t reviewed_before_ns_ = 0;
  /// How many spans have begun, now and at the last release.
  uint64_t begun_count_ = 0, released_count_ = 0;
};

}  // namespace weft::capture
