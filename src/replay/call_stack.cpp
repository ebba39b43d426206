#include "replay/call_stack.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft::replay {
namespace {

/// A coroutine that has ended is never resumed, so the memory for suspended stacks needs a bound.
constexpr size_t max_suspended_sites = size_t{1} << 20;
constexpr size_t max_restored_depth = size_t{1} << 16;

}  // namespace

uint32_t CallStack::depth() const {
  const bool has_returned =
      pending_change_ == RunEffect::returns || pending_change_ == RunEffect::switches_by_return;
  return static_cast<uint32_t>(sites_.size()) - (has_returned && !sites_.empty() ? 1 : 0);
}

// Every run passes through this loop, so it has few branches and works on bare pointers.
size_t CallStack::follow_ordinary(std::span<const RunId> runs, const LogWriter& log, uint64_t& instructions) {
  constexpr size_t spare_sites = 2 * max_run_blocks;
  const size_t depth = sites_.size();
  if (depth + spare_sites > max_depth) return 0;
  sites_.resize(depth + spare_sites);
  CallSite* const bottom = sites_.data();
  CallSite* top = bottom + depth;
  const CallSite* const limit = top + max_run_blocks;
  const std::span<const RunEffect> effects = log.effects();
  const CallSite* const calls = log.calls();
  uint64_t sum = instructions;
  unsigned change = pending_change_;
  const RunId* next = runs.data();
  for (; next != runs.data() + runs.size(); ++next) {
    const RunEffect& effect = effects[*next];
    // Most runs neither follow a return nor call anything.
    if ((change | effect.call_count) == 0) {
      sum += effect.instructions;
      change = effect.stack_change;
      continue;
    }
    const CallSite& latest = top[top != bottom ? -1 : 0];
    const uint64_t mismatch =
        (latest.return_address ^ effect.address) | uint64_t{latest.is_signal} | uint64_t{top == bottom};
    static_assert(RunEffect::nothing == 0 && RunEffect::returns == 1);
    if (((mismatch & -uint64_t{change}) | change >> 1) != 0 || top >= limit) break;
    sum += effect.instructions;
    top -= change;
    std::memcpy(top, calls + effect.first_call, 2 * sizeof *top);
    if (effect.call_count > 2) [[unlikely]]
      std::copy_n(calls + effect.first_call, effect.call_count, top);
    top += effect.call_count;
    change = effect.stack_change;
  }
  sites_.resize(top - bottom);
  pending_change_ = static_cast<RunEffect::StackChange>(change);
  instructions = sum;
  return next - runs.data();
}

template <class Predicate>
bool CallStack::unwind_to(Predicate is_wanted) {
  const auto found = std::find_if(sites_.rbegin(), sites_.rend(), is_wanted);
  if (found == sites_.rend()) return false;
  sites_.erase(found.base() - 1, sites_.end());
  return true;
}

CallStack::Correction CallStack::arrive(uint64_t address, FunctionId function) {
  if (pending_change_ == RunEffect::nothing) return {};
  const uint32_t replayed_depth = depth();
  const RunEffect::StackChange stack_change = std::exchange(pending_change_, RunEffect::nothing);
  if (stack_change == RunEffect::switches_by_return || stack_change == RunEffect::switches_by_jump) {
    return switch_stacks(address, function, replayed_depth);
  }
  // A signal handler returns to the sigreturn trampoline, which is shown inside the signal.
  if (stack_change == RunEffect::returns && !sites_.empty() && sites_.back().is_signal) {
    return {replayed_depth, next_function};
  }
  if (!unwind_to([&](const CallSite& site) { return site.return_address == address; })) {
    sites_.resize(replayed_depth);
  }
  return depth() == replayed_depth ? Correction{} : Correction{depth()};
}

CallStack::Correction CallStack::switch_stacks(uint64_t address, FunctionId function,
                                               uint32_t replayed_depth) {
  const auto suspended = suspended_.lower_bound(address);
  if (suspended != suspended_.end() && suspended->first == address) {
    Sites resumed = std::move(suspended_.extract(suspended).mapped());
    suspended_sites_ -= resumed.size();
    suspend();
    // Keep the frames that both stacks share. Frame N is the function that contains call site N.
    const size_t shared = std::ranges::mismatch(resumed, sites_).in1 - resumed.begin();
    const size_t kept = std::min({shared, resumed.size() - 1, size_t{replayed_depth}});
    Correction correction = {static_cast<uint32_t>(kept)};
    for (size_t level = kept + 1; level < resumed.size(); ++level)
      correction.push_back(resumed[level].caller);
    resumed.pop_back();
    sites_ = std::move(resumed);
    return correction;
  }
  if (unwind_to([&](const CallSite& site) { return site.caller == function; })) return {depth()};

  // A coroutine starts. It is shown as called by whoever started it.
  if (sites_.empty()) return {};
  suspend();
  sites_.back().return_address = 0;
  return {depth() - 1, next_function};
}

void CallStack::suspend() {
  if (sites_.empty() || sites_.size() > max_restored_depth) return;
  if (suspended_sites_ > max_suspended_sites) {
    suspended_.clear();
    suspended_sites_ = 0;
  }
  suspended_sites_ += sites_.size();
  suspended_.emplace(sites_.back().return_address, sites_);
}

CallStack::Correction CallStack::leave_handler(uint64_t address, uint64_t top_of_stack) {
  const auto latest =
      std::find_if(sites_.rbegin(), sites_.rend(), [](const CallSite& site) { return site.is_signal; });
  if (latest == sites_.rend()) return {};
  sites_.erase(latest.base(), sites_.end());
  pending_change_ = RunEffect::nothing;
  // Go's handlers make the interrupted code call a function, to preempt a goroutine or to panic.
  CallSite& site = sites_.back();
  if (address != site.return_address && top_of_stack == site.return_address) {
    site.is_signal = false;
    return {depth() - 1, next_function};
  }
  sites_.pop_back();
  return {depth()};
}

}  // namespace weft::replay
