#include "analysis/schedule/wait_sites.hpp"

#include <algorithm>
#include <tuple>

#include "base/clock.hpp"

namespace weft::analysis {
namespace {

constexpr size_t most_sites = 32;
constexpr uint64_t shortest_long_wait_ns = 1'000'000;
/// The recorder samples a site in use far more often than this, unless its budget has run out.
constexpr uint64_t sample_lifetime_ns = 100'000'000;

}  // namespace

void WaitSites::remember(const Wait& wait) {
  auto sample = std::ranges::find_if(
      samples_, [&](const Sample& each) { return each.site == wait.site && each.futex == wait.futex; });
  if (sample == samples_.end()) {
    sample = samples_.size() < most_sites ? samples_.emplace(samples_.end())
                                          : std::ranges::min_element(samples_, {}, &Sample::time_ns);
    *sample = {wait.site, wait.futex};
  }
  sample->has_varied |= sample->count++ != 0 && !sample->stack.is_same_place(wait.stack);
  sample->time_ns = wait.end_ns;
  sample->wake = wait.wake;
  sample->stack = wait.stack;
  sample->waker_stack = wait.waker_stack;
}

WaitSites::Loan WaitSites::lend(const Wait& wait) const {
  const auto is_recent = [&](const Sample& each) {
    return each.time_ns <= wait.end_ns && distance_ns(each.time_ns, wait.end_ns) < sample_lifetime_ns;
  };
  // Two callers can share a site, and their futexes then tell them apart. But one can also use many.
  const auto rank = [&](const Sample& each) {
    return std::tuple(each.site == wait.site, is_recent(each), each.futex == wait.futex, each.time_ns);
  };
  const auto sample = std::ranges::max_element(samples_, {}, rank);
  if (sample == samples_.end() || sample->site != wait.site) return {};
  const bool is_sampled =
      distance_ns(wait.begin_ns, wait.end_ns) < shortest_long_wait_ns && is_recent(*sample);
  if (!is_sampled && (sample->has_varied || sample->count < 2 || sample->futex != wait.futex)) return {};
  const bool has_same_waker = wait.wake.by == sample->wake.by &&
                              (wait.wake.by == Wake::interrupt || wait.wake.tid == sample->wake.tid);
  if (!is_sampled || !has_same_waker || !wait.waker_stack.empty()) return {&sample->stack};
  wait.wake.syscall = sample->wake.syscall;
  return {&sample->stack, sample->waker_stack.empty() ? nullptr : &sample->waker_stack};
}

}  // namespace weft::analysis
