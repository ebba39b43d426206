#include "analysis/schedule/gaps.hpp"

#include <algorithm>

namespace weft::analysis {
namespace {

constexpr size_t max_gaps = 4096;

}  // namespace

void Gaps::add(int64_t begin_ns, int64_t end_ns, int32_t cpu) {
  Gap gap = {begin_ns, std::max(begin_ns, end_ns), cpu};
  const auto absorb = [](Gap& into, const Gap& other) {
    into = {std::min(into.begin_ns, other.begin_ns), std::max(into.end_ns, other.end_ns),
            into.cpu == other.cpu ? into.cpu : all_cpus};
  };
  for (; !gaps_.empty() && gaps_.back().end_ns >= gap.begin_ns; gaps_.pop_back()) absorb(gap, gaps_.back());
  gaps_.push_back(gap);
  latest_ns_ = gap.end_ns;
  if (gaps_.size() <= max_gaps) return;
  absorb(gaps_[1], gaps_[0]);
  gaps_.pop_front();
}

bool Gaps::touches(const Interval& open, int64_t seen_ns) const {
  const auto first = std::ranges::upper_bound(gaps_, std::max(open.begin_ns, seen_ns), {}, &Gap::end_ns);
  return std::any_of(first, gaps_.end(), [&](const Gap& gap) { return !gap.cannot_affect(open); });
}

void Gaps::split(Interval interval, bool confirms, const OnInterval& on_piece) const {
  const auto give = [&](Interval piece, int64_t end_ns) {
    piece.begin_ns = interval.begin_ns;
    piece.end_ns = std::min(end_ns, interval.end_ns);
    if (piece.end_ns <= piece.begin_ns) return;
    interval.begin_ns = piece.end_ns;
    on_piece(piece);
  };
  const Interval unknown = {.thread = interval.thread};
  // Between two gaps the thread's state is unknown, since it may have changed during the first.
  bool is_after_gap = false;
  auto gap = std::ranges::upper_bound(gaps_, interval.begin_ns, {}, &Gap::end_ns);
  for (; gap != gaps_.end() && gap->begin_ns < interval.end_ns; ++gap) {
    if (gap->cannot_affect(interval) && !is_after_gap) continue;
    Interval before = interval;
    before.wake = {};
    before.is_interrupted = false;
    give(is_after_gap ? unknown : before, gap->begin_ns);
    give(unknown, gap->end_ns);
    is_after_gap = true;
  }
  if (is_after_gap) {
    interval.stack = nullptr;
    interval.syscall = no_syscall;
    interval.is_outside_syscall = false;
    interval.futex = {};
  }
  give(confirms ? interval : Interval{.thread = interval.thread, .stack = interval.stack}, interval.end_ns);
}

}  // namespace weft::analysis
