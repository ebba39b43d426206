#include "replay/call_stack.hpp"

#include <algorithm>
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

template <class Predicate>
bool CallStack::unwind_to(Predicate is_wanted) {
  const auto found = std::find_if(sites_.rbegin(), sites_.rend(), is_wanted);
  if (found == sites_.rend()) return false;
  sites_.erase(found.base() - 1, sites_.end());
  return true;
}

CallStack::Correction CallStack::arrive(uint64_t address, FunctionId function) {
  if (try_arrive(address)) return {};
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
