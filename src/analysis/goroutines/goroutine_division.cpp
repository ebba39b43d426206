#include "analysis/goroutines/goroutine_division.hpp"

#include "analysis/goroutines/wait_causes.hpp"

namespace weft::analysis {
namespace {

constexpr unsigned longest_goroutine_chain = 32;
/// A waker is followed during a wait that takes at least one part in this many of the span.
constexpr int64_t min_followed_share = 200;

}  // namespace

Part part_of_wait(const GoroutineInterval& wait, StackTable& stacks) {
  if (wait.is_stopped) return {ThreadState::blocked, Cause::gc};
  const auto [cause, channel_operation] = wait_of_goroutine(stacks.named(wait.stack).user);
  return {.state = ThreadState::blocked,
          .cause = cause,
          .stack = wait.stack,
          .channel_operation = std::string(channel_operation)};
}

void GoroutineDivider::add(int64_t pid, const GoroutineInterval& interval) {
  if (interval.window.length_ns() <= 0) return;
  std::optional<StackId> waker_stack;
  if (interval.wake) waker_stack = interval.wake->waker != 0 ? interval.wake->stack : no_stack;
  Entry& entry = entries_[{interval.state, interval.tid, interval.stack, waker_stack}];
  Share& share = entry.share;
  share.is_of_goroutine = true;
  if (share.windows.empty() || share.windows.back().end_ns != interval.window.begin_ns)
    share.windows.push_back(interval.window);
  share.windows.back().end_ns = interval.window.end_ns;
  if (interval.state == ThreadState::blocked) return add_wait(pid, interval, entry);
  const bool is_running = interval.state == ThreadState::running;
  share.tid = interval.tid;
  share.role = interval.tid == 0 ? Share::Role::threadless
               : is_running      ? Share::Role::own
                                 : Share::Role::queued;
  if (interval.tid == 0) share.part = is_running ? Part() : Part{ThreadState::runnable, Cause::runnable};
}

void GoroutineDivider::add_wait(int64_t pid, const GoroutineInterval& wait, Entry& entry) {
  const bool has_waker =
      wait.wake && wait.wake->waker != 0 && !is_context_timer(log_.stacks().named(wait.wake->stack).user);
  if (wait.window.length_ns() > entry.longest_ns) {
    entry.longest_ns = wait.window.length_ns();
    entry.share.role = Share::Role::threadless;
    entry.share.tid = has_waker ? wait.wake->tid : 0;
    Part& part = entry.share.part.emplace(part_of_wait(wait, log_.stacks()));
    part.interrupt = wait.wake && !has_waker ? Interrupt::timer : Interrupt::none;
    part.other_goroutine = has_waker ? wait.wake->waker : 0;
    part.other_stack = has_waker ? wait.wake->stack : no_stack;
  }
  if (!has_waker || depth_ == longest_goroutine_chain ||
      wait.window.length_ns() < span_ns_ / min_followed_share)
    return;
  if (!entry.waker) entry.waker = std::make_unique<GoroutineDivider>(log_, span_ns_, depth_ + 1);
  const GoroutineMoment until = wait.wake->time_ns <= wait.window.end_ns
                                    ? GoroutineMoment{wait.wake->time_ns, wait.wake->tid}
                                    : GoroutineMoment{wait.window.end_ns, 0};
  for (const GoroutineInterval& interval :
       log_.between({pid, wait.wake->waker}, {wait.window.begin_ns, 0}, until))
    entry.waker->add(pid, interval);
}

Division GoroutineDivider::finish() && {
  Division shares;
  for (auto& [key, entry] : entries_) {
    if (entry.waker) entry.share.meanwhile = std::move(*entry.waker).finish();
    shares.push_back(std::move(entry.share));
  }
  return shares;
}

}  // namespace weft::analysis
