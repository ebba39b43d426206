// suspending_service: a request in a coroutine, whose caller sleeps while it is suspended. An optimiser
// inlines its first part into that caller, and with -DSEES_RESUMPTION the rest too.

#include <unistd.h>

#include <coroutine>

#include <weft/trace.h>

#define PLACE(name, us)                      \
  extern "C" [[gnu::noinline]] void name() { \
    ::usleep(us);                            \
    asm volatile("");                        \
  }

PLACE(before, 10'000)
PLACE(meanwhile, 31'000)
PLACE(after, 20'000)

namespace {

struct Task {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

Task serve() {
  WEFT_SPAN(svc, request);
  before();
  co_await std::suspend_always();
  after();
}

}  // namespace

int main() {
  Task task = serve();
  meanwhile();
#ifndef SEES_RESUMPTION
  asm volatile("" : "+m"(task));
#endif
  task.handle.resume();
  task.handle.destroy();
}
