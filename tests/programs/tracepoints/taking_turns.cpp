// taking_turns NAME: has spans that do not nest on one thread. Each test:request has an `id`, and is followed
// at once by a test:finished with the same, so a test can tell which end is whose.

#include <ucontext.h>

#include <coroutine>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

#include <weft/trace.h>

namespace {

constexpr int count = 3;
constexpr size_t stack_bytes = 1 << 16;

void work(int id) {
  WEFT_EVENT(test, work, (id, id));
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

struct Finish {
  int id;
  ~Finish() { WEFT_EVENT(test, finished, (id, id)); }
};

struct Task {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name for it.
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

Task request(int id) {
  const Finish finish{id};
  WEFT_SPAN(test, request, (id, id));
  co_await std::suspend_always{};
  work(id);
}

/// They end in the order in which they began, and outlast the span that they began in.
void run_coroutines(void (*finish)(std::coroutine_handle<>)) {
  std::vector<Task> tasks;
  for (int id = 0; id < count; ++id) {
    WEFT_SPAN(test, accept);
    tasks.push_back(request(id));
  }
  for (const Task& task : tasks) finish(task.handle);
}

ucontext_t scheduler, fibres[count];

void serve(int id) {
  const Finish finish{id};
  WEFT_SPAN(test, request, (id, id));
  ::swapcontext(&fibres[id], &scheduler);
  work(id);
}

[[gnu::noinline]] void make_fibre(int id, char* stack) {
  ::getcontext(&fibres[id]);
  fibres[id].uc_stack.ss_sp = stack;
  fibres[id].uc_stack.ss_size = stack_bytes;
  fibres[id].uc_link = &scheduler;
  ::makecontext(&fibres[id], reinterpret_cast<void (*)()>(serve), 1, id);
}

void resume_fibre(int id) { ::swapcontext(&scheduler, &fibres[id]); }

/// With `shares_stack` all run at the same addresses, and their stacks are copied away and back.
void run_fibres(bool shares_stack, void (*resume)(int)) {
  alignas(16) static char stacks[count + 1][stack_bytes];
  char* const shared = stacks[count];
  for (int id = 0; id < count; ++id) {
    make_fibre(id, shares_stack ? shared : stacks[id]);
    resume_fibre(id);
    if (shares_stack) std::memcpy(stacks[id], shared, sizeof stacks[id]);
  }
  for (int id = 0; id < count; ++id) {
    if (shares_stack) std::memcpy(shared, stacks[id], sizeof stacks[id]);
    resume(id);
  }
}

}  // namespace

int main(int, char** arguments) {
  const std::string_view name = arguments[1];
  if (name == "coroutines") run_coroutines([](std::coroutine_handle<> task) { task.resume(); });
  if (name == "moving-coroutines")
    run_coroutines([](std::coroutine_handle<> task) { std::thread(task).join(); });
  if (name == "destroyed-coroutines") run_coroutines([](std::coroutine_handle<> task) { task.destroy(); });
  if (name == "fibres") run_fibres(false, resume_fibre);
  if (name == "moving-fibres") run_fibres(false, [](int id) { std::thread(resume_fibre, id).join(); });
  if (name == "copied-fibres") run_fibres(true, resume_fibre);
  work(-1);
}
