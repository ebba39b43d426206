#include "analysis/requests/awaits.hpp"

#include "analysis/python_frames.hpp"

namespace weft::analysis {

PastInterval as_awaited(PastInterval interval, std::span<const Await> awaits, StackTable& stacks) {
  const auto next = std::ranges::partition_point(
      awaits, [&](const Await& await) { return await.seen.begin_ns < interval.end_ns; });
  if (next == awaits.begin() || interval.state != State::blocked) return interval;
  const Await& await = next[-1];
  if (await.seen.end_ns < interval.begin_ns || !syscall_name(interval.syscall).starts_with("epoll_") ||
      !is_in_asyncio_loop(stacks.named(interval.stack).user))
    return interval;
  interval.stack = await.stack;
  interval.is_stack_borrowed = false;
  interval.syscall = no_syscall;
  // What wakes the loop is of interest only if the task then goes on, and nothing else says what it awaited.
  const int64_t rest_ns = await.cause == Cause::future ? await.seen.end_ns - interval.end_ns : INT64_MAX;
  if (rest_ns > 0) interval.interrupt = Interrupt::none;
  if (rest_ns > longest_resumption_ns) {
    interval.forget_waker();
    interval.is_interrupted = false;
  }
  return interval;
}

}  // namespace weft::analysis
