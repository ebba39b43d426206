#pragma once

// Divides a span's time into parts as its thread's intervals arrive, so a long span takes no more memory than
// a short one.

#include "analysis/explain/division.hpp"
#include "analysis/explain/holders.hpp"
#include "analysis/explain/kind_totals.hpp"
#include "analysis/explain/sample_profile.hpp"
#include "analysis/spans/span.hpp"

namespace weft::analysis {

class Breakdown {
 public:
  Breakdown(const Span& span, const KindTotals& kind, bool can_be_suspended, spans::ScopeId token,
            std::string_view coroutine, HolderFinder& holders)
      : Breakdown({{span.begin_ns, span.end_ns}}, holders) {
    function_ = coroutine.empty() ? kind.probed_function : coroutine;
    can_be_suspended_ = can_be_suspended;
    is_in_coroutine_ = token.is_in_coroutine() && coroutine.empty();
    keeps_its_frame_ = kind.has_frame && !span.is_keyed && function_.empty() && !token.is_defined();
  }
  /// Of whatever a thread did in some windows, which are in order. There must be at least one.
  Breakdown(std::vector<TimeWindow> windows, HolderFinder& holders)
      : windows_(std::move(windows)), holders_(&holders), recent_(&holders.recent()) {
    for (const TimeWindow& window : windows_) total_ns_ += window.length_ns();
  }

  int64_t begin_ns() const { return windows_.front().begin_ns; }
  int64_t end_ns() const { return windows_.back().end_ns; }

  // These take the intervals and samples of the span's own thread. What lies outside the span is left out.
  void add(const PastInterval& interval);
  void add(const PastSample& sample);

  /// Longest first. Time that no interval has covered is unknown.
  std::vector<Part> finish();
  /// The user stack of one of those parts.
  std::span<const Frame> frames_of(const Part& part) const { return recent_->stacks.named(part.stack).user; }
  /// Whether stacks showed its thread outside it, as happens to a fibre.
  bool was_suspended() const { return was_suspended_; }

 private:
  /// How many threads had the CPU that a runnable thread waited for.
  enum class CpuUsers : uint8_t { one_at_most, none, several };
  struct PartTotal;
  /// One thread's time: the span's own thread, or a waker's during the waits that it ended.
  struct Level {
    std::vector<PartTotal> totals;
    SampleProfile samples;
    /// The pieces of a wait that signals have interrupted. If the thread resumes that wait, they get its
    /// waker.
    std::vector<PastInterval> interrupted;
    int64_t latest_begin_ns = INT64_MIN;  ///< Of the latest interval, before clipping.

    size_t count_parts() const;  ///< With those of the levels below.
  };
  /// The intervals that make up one Part.
  struct PartTotal {
    /// Clipped to the span. Its waker is Part::other, for a runnable interval too.
    PastInterval longest;
    int64_t ns = 0;
    uint64_t count = 0;
    Thread other;
    CpuUsers cpu_users;
    Holders holders;
    std::string_view variable;
    uint32_t queue_length = 0;
    Thread queued_behind;
    Level meanwhile;
  };

  void add(Level& level, PastInterval interval, int64_t begin_ns, int64_t end_ns, unsigned depth);
  void add_wait(Level& level, const PastInterval& wait, unsigned depth);
  void count_interrupted(Level& level, unsigned depth);
  void count_wait(Level& level, const PastInterval& wait, unsigned depth);
  PartTotal& count(Level& level, HeldInterval piece, CpuUsers cpu_users);
  bool make_room(Level& level, int64_t ns);
  bool is_inside(StackId stack) const;
  void follow(PartTotal& total, const PastInterval& wait, unsigned depth);
  bool has_wait_in_fault(const Level& level) const;
  std::vector<Part> parts_of(const Level& level, int64_t total_ns, unsigned depth) const;
  Part part_of(const PartTotal& total, unsigned depth) const;

  std::vector<TimeWindow> windows_;
  int64_t total_ns_ = 0;
  std::string function_;
  bool can_be_suspended_ = false, is_in_coroutine_ = false;
  /// Whether every stack in the span has its function. A tail call can replace a probed one.
  bool keeps_its_frame_ = false;
  bool was_suspended_ = false;
  HolderFinder* holders_;
  RecentActivity* recent_;
  Level root_;
  int64_t covered_ns_ = begin_ns();
  /// The samples since the thread's last interval.
  uint64_t inside_count_ = 0, outside_count_ = 0;
  size_t part_count_ = 0;
};

}  // namespace weft::analysis
