#include "present/explain/phrases.hpp"

namespace weft::present {

Phrases phrases_of(Cause cause) {
  // There is no default, so the compiler reports a cause that has no phrases.
  // clang-format off
  switch (cause) {
    case Cause::unknown: return {"cannot be accounted for during {}", ""};
    case Cause::cpu:
    case Cause::faults: return {"ran for {}", ""};
    case Cause::preempted: return {"was preempted for {}", ""};
    case Cause::runnable: return {"waited {} for a CPU", ""};
    case Cause::lock: return {"waited {} for a lock", "released by"};
    case Cause::gil: return {"waited {} for the GIL", "held by"};
    case Cause::condition: return {"waited {} on a condition", "signalled by"};
    case Cause::semaphore: return {"waited {} on a semaphore", "posted by"};
    case Cause::future: return {"waited {} for a future", "fulfilled by"};
    case Cause::barrier: return {"waited {} at a barrier", "last to arrive was"};
    case Cause::join: return {"waited {} for a thread to end", "waiting for the end of"};
    case Cause::sleep: return {"slept {}", "woken by"};
    case Cause::child: return {"waited {} for a child", "woken by"};
    case Cause::pipe: return {"waited {} on a pipe", "woken by"};
    case Cause::socket: return {"waited {} on a socket", "woken by"};
    case Cause::disk: return {"waited {} for the disk", "woken by"};
    case Cause::fault: return {"waited {} in page faults", "woken by"};
    case Cause::stopped: return {"was stopped for {}", "continued by"};
    case Cause::unborn: return {"did not exist for {}", "started by"};
    case Cause::throttled: return {"was throttled for {}", ""};
    case Cause::reclaim: return {"spent {} reclaiming memory", "woken by"};
    case Cause::interrupts: return {"lost {} to interrupts", ""};
    case Cause::queued: return {"kept it queued for {}", ""};
    case Cause::upstream: return {"waited {}", "served by"};
    case Cause::gc: return {"spent {} on garbage collection", "resumed by"};
    case Cause::futex:
    case Cause::poll:
    case Cause::signal:
    case Cause::kernel:
    case Cause::blocked: break;
  }
  // clang-format on
  return {"waited {}", "woken by"};
}

Phrases phrases_of(const Part& part) {
  return part.channel_operation.empty() || part.cause == Cause::upstream
             ? phrases_of(part.cause)
             : Phrases{"waited {} on a channel", "woken by"};
}

}  // namespace weft::present
