#include "analysis/schedule/cpu_turns.hpp"

#include <algorithm>
#include <ranges>

namespace weft::analysis {

void CpuTurns::pass(int64_t leaving, int64_t arriving, int64_t time_ns) {
  Turn turn = {leaving, since_ns_, time_ns};
  if (holder_ != leaving) {
    // One thread began the turn and another ended it. Name the one that has lately had the longer turns,
    // since the other is likely a kworker that ran briefly.
    constexpr size_t recent_turns = 64;
    int64_t longest_ns = 0;
    for (size_t count = count_ - std::min(count_, recent_turns); count < count_; ++count) {
      const Turn& past = past_[count % most_turns];
      const bool is_either = past.holder == holder_ || past.holder == leaving;
      if (!is_either || past.is_shared || past.holder == idle || past.holder == nobody_known) continue;
      if (past.end_ns - past.begin_ns <= longest_ns) continue;
      longest_ns = past.end_ns - past.begin_ns;
      turn.holder = past.holder;
    }
    turn.is_shared = leaving != idle && leaving != nobody_known;
    if (!turn.is_shared) turn.holder = nobody_known;
  }
  end_turn(turn, arriving);
}

void CpuTurns::pass_unseen(int64_t arriving, int64_t time_ns) {
  // A wake-up may have shown already that it has the CPU.
  if (time_ns <= since_ns_) return;
  const bool is_thread = holder_ != idle && holder_ != nobody_known;
  end_turn({is_thread ? holder_ : nobody_known, since_ns_, time_ns, is_thread}, arriving);
}

void CpuTurns::end_turn(const Turn& turn, int64_t arriving) {
  if (past_.size() < most_turns) past_.emplace_back();
  past_[count_++ % most_turns] = turn;
  holder_ = arriving;
  since_ns_ = turn.end_ns;
}

void CpuTurns::divide(int64_t begin_ns, int64_t end_ns, const OnTurn& on_turn) const {
  const auto give = [&](Turn turn) {
    turn.begin_ns = std::max(turn.begin_ns, begin_ns);
    turn.end_ns = end_ns;
    if (turn.begin_ns >= end_ns) return;
    end_ns = turn.begin_ns;
    on_turn(turn);
  };
  give({holder_, since_ns_});
  const auto counts = std::views::iota(count_ - past_.size(), count_);
  auto next = std::ranges::partition_point(
      counts, [&](size_t count) { return past_[count % most_turns].begin_ns < end_ns; });
  while (next != counts.begin() && end_ns > begin_ns) give(past_[*--next % most_turns]);
  give({nobody_known, begin_ns});
}

}  // namespace weft::analysis
