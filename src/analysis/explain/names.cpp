// The tables are switches without a default, so the compiler reports an enumerator that has no name.

#include <weft/cause.hpp>
#include <weft/thread.hpp>

namespace weft {

// clang-format off
std::string_view name_of(Cause cause) {
  switch (cause) {
    case Cause::unknown: return "unknown";
    case Cause::cpu: return "cpu";
    case Cause::faults: return "faults";
    case Cause::preempted: return "preempted";
    case Cause::runnable: return "runnable";
    case Cause::lock: return "lock";
    case Cause::condition: return "condition";
    case Cause::semaphore: return "semaphore";
    case Cause::future: return "future";
    case Cause::barrier: return "barrier";
    case Cause::join: return "join";
    case Cause::futex: return "futex";
    case Cause::sleep: return "sleep";
    case Cause::poll: return "poll";
    case Cause::signal: return "signal";
    case Cause::child: return "child";
    case Cause::pipe: return "pipe";
    case Cause::socket: return "socket";
    case Cause::disk: return "disk";
    case Cause::fault: return "fault";
    case Cause::stopped: return "stopped";
    case Cause::unborn: return "unborn";
    case Cause::kernel: return "kernel";
    case Cause::blocked: return "blocked";
    case Cause::throttled: return "throttled";
    case Cause::reclaim: return "reclaim";
    case Cause::interrupts: return "interrupts";
    case Cause::queued: return "queued";
    case Cause::upstream: return "upstream";
    case Cause::gc: return "gc";
    case Cause::gil: return "gil";
  }
  return "unknown";
}

std::string_view name_of(Interrupt interrupt) {
  switch (interrupt) {
    case Interrupt::none: return "";
    case Interrupt::timer: return "timer";
    case Interrupt::network: return "network";
    case Interrupt::disk: return "disk";
    case Interrupt::other: return "interrupt";
  }
  return "";
}

std::string_view name_of(ThreadState state) {
  switch (state) {
    case ThreadState::running: return "running";
    case ThreadState::runnable: return "runnable";
    case ThreadState::blocked: return "blocked";
    case ThreadState::unknown: break;
  }
  return "unknown";
}
// clang-format on

}  // namespace weft
