#include "analysis/crashes/forks.hpp"

#include <algorithm>

#include "reader/batch_hook.hpp"
#include "replay/cursor.hpp"

namespace weft::analysis::crashes {
namespace {

/// Ids that are further apart than this are in no certain order, as the kernel starts again from the lowest
/// after 32,768 or more.
constexpr int64_t max_pid_distance = 8192;

struct TimedFork {
  Fork fork;
  int64_t begin_ns, end_ns = INT64_MAX;
};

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

/// Returns whether their order is known. The tracer may have seen them begin in another.
bool sort_by_age(std::vector<const TracedCall*>& children) {
  const auto are_apart = [](const TracedCall* one, const TracedCall* next) {
    return next->pid - one->pid > max_pid_distance;
  };
  std::ranges::sort(children, {}, &TracedCall::pid);
  const auto gap = std::ranges::adjacent_find(children, are_apart);
  if (gap == children.end()) return true;
  if (children.front()->pid > max_pid_distance ||
      std::adjacent_find(gap + 1, children.end(), are_apart) != children.end())
    return false;
  std::ranges::rotate(children, gap + 1);
  return true;
}

}  // namespace

const replay::Block* first_block_of(replay::Log& log, const TracedCall& call) {
  if (!call.is_whole_thread || call.dropped_instructions != 0) return nullptr;
  for (replay::Cursor cursor(log, call); cursor.next();) {
    if (cursor.is_block()) return cursor.block();
  }
  return nullptr;
}

std::optional<Fork> find_fork(replay::Log& log, const TracedCall& child) {
  const replay::Block* const start = first_block_of(log, child);
  if (start == nullptr) return std::nullopt;
  const std::string& function = log.code().function_of(*start).name;
  if (!function.ends_with("fork") && function != "_Fork") return std::nullopt;

  std::vector<TimedFork> forks;
  std::vector<const TracedCall*> children;
  for (const TracedCall& call : log.calls()) {
    add_forks(log, call, start->address, forks);
    const replay::Block* const first = first_block_of(log, call);
    if (first != nullptr && first->address == start->address) children.push_back(&call);
  }
  std::ranges::sort(forks, {}, [](const TimedFork& one) { return std::pair(one.begin_ns, one.fork.index); });
  if (forks.size() != children.size() || !sort_by_age(children)) return std::nullopt;
  // A dropped fork and a child whose start was dropped would make the two lists equally long.
  if (std::ranges::any_of(log.calls(), [&](const TracedCall& call) {
        return call.dropped_instructions != 0 && call.pid != forks[0].fork.call->pid;
      }))
    return std::nullopt;

  const size_t own = std::ranges::find(children, &child) - children.begin();
  const auto are_in_order = [&](size_t first, size_t second) {
    const TracedCall* const later = forks[second].fork.call;
    return forks[first].fork.call == later || forks[first].end_ns <= forks[second].begin_ns ||
           later->pid == children[first]->pid;
  };
  for (size_t other = 0; other < forks.size(); ++other) {
    if (children[other]->begin_ns < forks[other].begin_ns ||
        !are_in_order(std::min(other, own), std::max(other, own)))
      return std::nullopt;
  }
  return forks[own].fork.call->pid != child.pid ? std::optional(forks[own].fork) : std::nullopt;
}

}  // namespace weft::analysis::crashes
