#include "analysis/crashes/last_store.hpp"

#include <algorithm>

namespace weft::analysis::crashes {
namespace {

struct Candidate {
  FoundStore store;
  TimeBounds time;
  bool is_before_load;
};

class StoreSearch {
 public:
  StoreSearch(History& history, const Load& load)
      : history_(history),
        load_(load),
        load_time_(load.point ? history.time_of(*load.point) : TimeBounds()) {}

  LastStore run() {
    const uint32_t generation = load_.point ? history_.generation_of(load_.point->thread) : 0;
    if (load_.point) search(*load_.point);
    for (auto thread = static_cast<uint32_t>(history_.threads().size()); thread-- > 0;) {
      const TracedCall& call = *history_.threads()[thread];
      const bool is_over = call.end != TracedCall::End::cut_short && call.end_ns <= overwritten_until_ns_;
      if (history_.generation_of(thread) != generation) continue;
      if (!is_over && (!load_.point || thread != load_.point->thread)) search(history_.beyond(thread));
    }
    if (const std::optional<Point> fork = candidates_.empty() ? history_.fork_of(generation) : std::nullopt)
      return find_last_store(history_, {fork, load_.address, load_.size, load_.value});
    LastStore result;
    for (const Candidate& candidate : candidates_) {
      if (!is_overwritten(candidate) && fits(candidate.store)) result.candidates.push_back(candidate.store);
    }
    result.is_contradicted = result.candidates.empty() && !candidates_.empty();
    return result;
  }

 private:
  bool fits(const FoundStore& store) const {
    return !load_.value || !store.value ||
           *store.value == slice(*load_.value, store.address - load_.address, store.size);
  }

  bool is_overwritten(const Candidate& candidate) const {
    return std::ranges::any_of(candidates_, [&](const Candidate& other) {
      return other.is_before_load && other.store.point.thread != candidate.store.point.thread &&
             candidate.time.end_ns <= other.time.begin_ns;
    });
  }

  /// Takes a thread's last store that is certain to come before the load, and those that may.
  void search(Point before) {
    const bool is_own = before == load_.point;
    std::set<uint64_t> instructions;
    const auto visit = [&](const FoundStore& store) {
      const TimeBounds time = history_.time_of(store.point);
      if (!is_own && load_.point && time.begin_ns >= load_time_.end_ns) return true;
      const bool is_before_load = is_own || time.end_ns <= load_time_.begin_ns;
      // An instruction that ran several times is one answer.
      const bool is_new = fits(store) && instructions.insert(history_.instruction_at(store.point).ip).second;
      if (is_new || (is_before_load && !fits(store))) candidates_.push_back({store, time, is_before_load});
      if (is_before_load) overwritten_until_ns_ = std::max(overwritten_until_ns_, time.begin_ns);
      return !is_before_load;
    };
    history_.visit_stores(before, load_.address, load_.size,
                          {overwritten_until_ns_, is_own ? INT64_MAX : load_time_.end_ns}, visit);
  }

  History& history_;
  const Load& load_;
  TimeBounds load_time_;
  std::vector<Candidate> candidates_;
  int64_t overwritten_until_ns_ = INT64_MIN;  ///< No store that ended by then can be the last.
};

}  // namespace

LastStore find_last_store(History& history, const Load& load) { return StoreSearch(history, load).run(); }

std::optional<uint64_t> stored_value(History& history, const Load& load) {
  if (load.size == 0) return 0;
  const LastStore last = find_last_store(history, load);
  if (last.candidates.size() != 1 || !last.candidates[0].value) return std::nullopt;
  const FoundStore& store = last.candidates[0];
  const uint64_t low_bytes = store.address - load.address, end = store.address + store.size;
  const std::optional<uint64_t> low = stored_value(history, {load.point, load.address, low_bytes});
  const std::optional<uint64_t> high =
      low ? stored_value(history, {load.point, end, load.address + load.size - end}) : std::nullopt;
  if (!low || !high) return std::nullopt;
  return *low | *store.value << 8 * low_bytes | (*high != 0 ? *high << 8 * (end - load.address) : 0);
}

}  // namespace weft::analysis::crashes
