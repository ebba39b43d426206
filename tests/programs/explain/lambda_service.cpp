// One request, in a thread's lambda that is inlined into the C++ library's code, waits for a sleeper's lock.

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

#include <weft/trace.h>

namespace {

std::mutex mutex;
std::atomic<bool> has_begun;

}  // namespace

extern "C" [[gnu::noinline]] void hold_on() {
  usleep(200'000);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

int main() {
  std::unique_lock held(mutex);
  std::thread server([] {
    WEFT_SPAN(service, request, (id, 1));
    has_begun = true;
    const std::lock_guard guard(mutex);
  });
  while (!has_begun) std::this_thread::yield();
  hold_on();
  held.unlock();
  server.join();
}
