#include "analysis/explain/part_traits.hpp"

#include <algorithm>
#include <span>

namespace weft::analysis {
namespace {

/// Whether it is where libuv, asyncio or gevent waits for something to do.
bool is_event_loop(const StackFrame& frame) {
  return frame.symbol == "uv__io_poll" || frame.symbol == "uv_run" ||
         (frame.symbol == "_run_once" && frame.file.ends_with("/asyncio/base_events.py")) ||
         (frame.symbol == "run" && frame.file.ends_with("/gevent/hub.py"));
}

/// Whether it is where a thread of one of Java's pools waits for a task.
bool is_idle_in_pool(const StackFrame& frame) {
  return frame.symbol == "java.util.concurrent.ForkJoinPool.awaitWork" ||
         frame.symbol == "java.util.concurrent.ThreadPoolExecutor.getTask";
}

}  // namespace

IdleIn idle_in(const Part& wait, const CallStack& stack) {
  if (wait.state != ThreadState::blocked) return IdleIn::nothing;
  if (std::ranges::any_of(stack.user, is_idle_in_pool)) return IdleIn::pool;
  const auto inner = std::span(stack.user).first(stack.place ? *stack.place + 1 : 0);
  if (wait.cause != Cause::poll || std::ranges::none_of(inner, is_event_loop)) return IdleIn::nothing;
  return is_event_loop(inner.back()) || inner.back().symbol == "<module>" ? IdleIn::main_event_loop
                                                                          : IdleIn::inner_event_loop;
}

std::string_view interrupt_handler_of(const CallStack& stack) {
  const auto loop = std::ranges::find_if(stack.kernel, [](const StackFrame& frame) {
    return frame.symbol == "handle_softirqs" || frame.symbol == "__do_softirq";
  });
  if (loop == stack.kernel.end() || loop == stack.kernel.begin()) return {};
  return loop[-1].function;
}

}  // namespace weft::analysis
