#include "analysis/explain/gil_waits.hpp"

#include "analysis/explain/history.hpp"

namespace weft::analysis {

void GilWaits::complete(const Interval& interval, PastInterval& past) {
  if (!past.futex.is_given) return;
  const std::pair futex(interval.thread->pid, past.futex.address);
  const bool has_own_stack = past.stack != no_stack && !past.is_stack_borrowed && interval.stack != nullptr;
  if (has_own_stack ? !interval.stack->gil_holder : !futexes_.contains(futex)) return;
  futexes_.insert(futex);

  past.is_for_gil = true;
  // The waiters alternate between two futexes, and are one queue all the same.
  constexpr uint64_t queue_address = 1;
  past.futex.address = queue_address;
  if (const auto retry = retries_.find(past.tid); !has_own_stack && retry != retries_.end())
    past.stack = retry->second.stack;
  if (past.has_waker || past.is_interrupted) return;
  past.interrupt = Interrupt::none;
  past.has_timed_out = true;
  past.waker = has_own_stack ? interval.stack->gil_holder.value_or(0) : 0;
  past.has_waker = past.waker != 0;
}

void GilWaits::remember(const PastInterval& past) {
  // A thread that takes longer has found the lock free, and gone on.
  constexpr int64_t longest_retry_ns = 200'000;
  if (past.has_timed_out) {
    retries_[past.tid] = {past.stack};
    return;
  }
  const auto retry = past.state != State::runnable ? retries_.find(past.tid) : retries_.end();
  if (retry == retries_.end()) return;
  retry->second.busy_ns += past.end_ns - past.begin_ns;
  if (past.is_for_gil || retry->second.busy_ns > longest_retry_ns) retries_.erase(retry);
}

}  // namespace weft::analysis
