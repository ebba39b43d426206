#pragma once

// Divides a span's time into parts as its thread's intervals arrive, so a long span takes no more memory than
// a short one.

#include "analysis/explain/sample_profile.hpp"
#include "analysis/schedule/schedule.hpp"

namespace weft::analysis {

/// What is known of the other threads.
struct Surroundings {
  const Schedule& schedule;
  StackTable& stacks;
  History<PastInterval> intervals;
  History<PastSample> samples;
};

class Breakdown {
 public:
  Breakdown(const Span& span, Surroundings& surroundings) : span_(span), around_(&surroundings) {}

  // Of the span's own thread. What lies outside the span is left out.
  void add(const PastInterval& interval);
  void add(const PastSample& sample);

  /// Longest first. Time that no interval has covered is unknown.
  std::vector<Part> finish();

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
    Level meanwhile;
  };

  void add(Level& level, PastInterval interval, int64_t begin_ns, int64_t end_ns, unsigned depth);
  void add_wait(Level& level, const PastInterval& wait, unsigned depth);
  void count_interrupted(Level& level, unsigned depth);
  Tally& count(Level& level, PastInterval interval, Rivals rivals);
  void follow(Tally& tally, const PastInterval& wait, unsigned depth);
  std::vector<Part> parts_of(const Level& level, int64_t total_ns, unsigned depth) const;
  Part part_of(const Tally& tally, const Level& level, unsigned depth) const;

  Span span_;
  Surroundings* around_;
  Level root_;
  int64_t covered_ns_ = span_.begin_ns;
  size_t tally_count_ = 0;
};

}  // namespace weft::analysis
