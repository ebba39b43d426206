#include "analysis/crashes/forks.hpp"

#include <algorithm>

#include "reader/batch_hook.hpp"
#include "replay/cursor.hpp"

namespace weft::analysis::crashes {
namespace {

/// Half of the usual number of process ids. Ids that are further apart may have wrapped around.
constexpr int64_t max_pid_distance = 16'384;

struct TimedFork {
  Fork fork;
  int64_t begin_ns, end_ns = INT64_MAX;
};

/// Null unless the call is a whole thread, from its start.
const replay::Block* first_block_of(replay::Log& log, const TracedCall& call) {
  if (!call.is_whole_thread || call.dropped_instructions != 0) return nullptr;
  for (replay::Cursor cursor(log, call); cursor.next();) {
    if (cursor.is_block()) return cursor.block();
  }
  return nullptr;
}

/// Adds the times that a thread ran the instruction before `address`.
void add_forks(replay::Log& log, const TracedCall& call, uint64_t address, std::vector<TimedFork>& forks) {
  size_t ended = forks.size(), count = 0;
  for (replay::Cursor cursor(log, call); cursor.next();) {
    if (++count % 65'536 == 0) reader::BatchHook::call();
    if (cursor.is_block() && cursor.block()->end() == address) {
      forks.push_back({{&call, cursor.index() + cursor.block()->lengths.size() - 1}, cursor.time_ns()});
    } else if (!cursor.is_block() && cursor.marker() == replay::Marker::time) {
      for (; ended < forks.size(); ++ended) forks[ended].end_ns = cursor.time_ns();
    }
  }
}

}  // namespace

std::optional<Fork> find_fork(replay::Log& log, const TracedCall& child) {
  const replay::Block* const start = first_block_of(log, child);
  if (start == nullptr) return std::nullopt;
  const std::string& function = log.code().function_of(*start).name;
  if (!function.ends_with("fork") && function != "_Fork") return std::nullopt;

  std::vector<TimedFork> forks;
  std::vector<int64_t> pids;
  for (const TracedCall& call : log.calls()) {
    add_forks(log, call, start->address, forks);
    const replay::Block* const first = first_block_of(log, call);
    if (first != nullptr && first->address == start->address) pids.push_back(call.pid);
  }
  std::ranges::sort(pids);
  std::ranges::sort(forks, {}, [](const TimedFork& one) { return std::pair(one.begin_ns, one.fork.index); });
  if (forks.size() != pids.size() || pids.back() - pids.front() > max_pid_distance) return std::nullopt;
  // A dropped fork and a child whose start was dropped would make the two lists equally long.
  if (std::ranges::any_of(log.calls(), [&](const TracedCall& call) {
        return call.dropped_instructions != 0 && call.pid != forks[0].fork.call->pid;
      }))
    return std::nullopt;

  const size_t own = std::ranges::find(pids, child.pid) - pids.begin();
  const auto are_in_order = [&](size_t first, size_t second) {
    const TracedCall* const later = forks[second].fork.call;
    return forks[first].fork.call == later || forks[first].end_ns <= forks[second].begin_ns ||
           later->pid == pids[first];
  };
  for (size_t other = 0; other < forks.size(); ++other) {
    if (!are_in_order(std::min(other, own), std::max(other, own))) return std::nullopt;
  }
  return forks[own].fork.call->pid != child.pid ? std::optional(forks[own].fork) : std::nullopt;
}

}  // namespace weft::analysis::crashes
