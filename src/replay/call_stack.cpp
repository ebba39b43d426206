#include "replay/call_stack.hpp"

#include <algorithm>
#include <utility>

namespace weft::replay {
namespace {

/// Coroutines that end are never resumed, so what is kept of them needs a bound.
constexpr size_t max_parked_sites = size_t{1} << 20;
constexpr size_t max_restored_depth = size_t{1} << 16;

}  // namespace

uint32_t CallStack::depth() const {
  const bool has_returned = departure_ == RunEffect::returns || departure_ == RunEffect::switches_by_return;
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
  if (arrives_plainly(address)) return {};
  const uint32_t replayed_depth = depth();
  const RunEffect::Departure departure = std::exchange(departure_, RunEffect::nothing);
  if (departure == RunEffect::switches_by_return || departure == RunEffect::switches_by_jump) {
    return switch_stacks(address, function, replayed_depth);
  }
  // A handler returns to the code that asks the kernel to resume the thread.
  if (departure == RunEffect::returns && !sites_.empty() && sites_.back().is_signal) {
    return {replayed_depth, next_function};
  }
  if (!unwind_to([&](const CallSite& site) { return site.return_address == address; })) {
    sites_.resize(replayed_depth);
  }
  return depth() == replayed_depth ? Correction{} : Correction{depth()};
}

CallStack::Correction CallStack::switch_stacks(uint64_t address, FunctionId function,
                                               uint32_t replayed_depth) {
  const auto parked = parked_.lower_bound(address);
  if (parked != parked_.end() && parked->first == address) {
    Sites resumed = std::move(parked_.extract(parked).mapped());
    parked_sites_ -= resumed.size();
    park();
    // Level N is the caller of site N, and two stacks share it if they share the sites below.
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
  park();
  sites_.back().return_address = 0;
  return {depth() - 1, next_function};
}

void CallStack::park() {
  if (sites_.empty() || sites_.size() > max_restored_depth) return;
  if (parked_sites_ > max_parked_sites) {
    parked_.clear();
    parked_sites_ = 0;
  }
  parked_sites_ += sites_.size();
  parked_.emplace(sites_.back().return_address, sites_);
}

CallStack::Correction CallStack::leave_handler(uint64_t address, uint64_t top_of_stack) {
  const auto latest =
      std::find_if(sites_.rbegin(), sites_.rend(), [](const CallSite& site) { return site.is_signal; });
  if (latest == sites_.rend()) return {};
  sites_.erase(latest.base(), sites_.end());
  departure_ = RunEffect::nothing;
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
