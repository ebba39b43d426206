#pragma once

// Divides a span's time into parts as its thread's intervals arrive, so a long span takes no more memory than
// a short one.

#include "analysis/explain/holders.hpp"
#include "analysis/explain/sample_profile.hpp"

namespace weft::analysis {

class Breakdown {
 public:
  Breakdown(const ExplainedSpan& explained, const SpanKind& kind, HolderFinder& holders)
      : span_(explained.span),
        function_(kind.probed_function()),
        can_be_suspended_(explained.can_be_suspended),
        keeps_its_frame_(!span_.is_keyed && function_.empty() && !kind.is_kernel_call()),
        holders_(&holders),
        around_(&holders.surroundings()) {}

  // Of the span's own thread. What lies outside the span is left out.
  void add(const PastInterval& interval);
  void add(const PastSample& sample);

  /// Longest first. Time that no interval has covered is unknown.
  std::vector<Part> finish();
  /// Whether stacks showed its thread outside it, as happens to a fibre.
  bool was_suspended() const { return was_suspended_; }

 private:
  /// Who had the CPU that a runnable thread waited for.
  enum class Rivals : uint8_t { one_at_most, none, several };
  struct Tally;
  /// One thread's time.
  struct Level {
    std::vector<Tally> tallies;
    SampleProfile samples;
    /// The pieces so far of a wait that signals interrupt. If it is taken up again, they have its waker.
    std::vector<PastInterval> interrupted;
    int64_t latest_begin_ns = INT64_MIN;  ///< Of the latest interval, before it was cut.
  };
  /// A part in the making.
  struct Tally {
    PastInterval
        longest;  ///< Cut to the time that counts. Its waker is the other party, of a runnable one too.
    int64_t ns = 0;
    uint64_t count = 0;
    Thread other;
    Rivals rivals;
    Holders holders;
    uint32_t queue_length = 0;
    Thread queued_behind;
    Level meanwhile;
  };

  void add(Level& level, PastInterval interval, int64_t begin_ns, int64_t end_ns, unsigned depth);
  void add_wait(Level& level, const PastInterval& wait, unsigned depth);
  void count_interrupted(Level& level, unsigned depth);
  void count_wait(Level& level, const PastInterval& wait, unsigned depth);
  Tally& count(Level& level, HeldInterval piece, Rivals rivals);
  bool is_inside(StackId stack) const;
  void follow(Tally& tally, const PastInterval& wait, unsigned depth);
  std::vector<Part> parts_of(const Level& level, int64_t total_ns, unsigned depth) const;
  Part part_of(const Tally& tally, const Level& level, unsigned depth) const;

  Span span_;
  std::string function_;
  bool can_be_suspended_;
  bool keeps_its_frame_;  ///< A probed call need not: a tail call replaces it.
  bool was_suspended_ = false;
  HolderFinder* holders_;
  Surroundings* around_;
  Level root_;
  int64_t covered_ns_ = span_.begin_ns;
  /// The samples since the thread's last interval.
  uint64_t inside_count_ = 0, outside_count_ = 0;
  size_t tally_count_ = 0;
};

}  // namespace weft::analysis
