// named_locks: one request for each of several locks and C++20 primitives, which another thread lets go once
// the request is asleep.

#include <unistd.h>

#include <array>
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <fstream>
#include <latch>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <string>
#include <thread>

#include <weft/trace.h>

#include "named_locks.hpp"

std::mutex plain_lock;
// NOLINTNEXTLINE(misc-non-copyable-objects): it is initialised, so that it lies in .data and not in .bss.
pthread_mutex_t recursive_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

namespace shop {

struct Guarded {
  long uses = 0;
  std::mutex lock;
};
struct Shard : Guarded {
  long size = 0;
};
struct Cache {
  long hits = 0;
  std::shared_mutex index;
  Shard shards[2][3];
  std::array<std::mutex, 4> stripes;
  std::condition_variable filled;
} cache;

}  // namespace shop

namespace {

std::atomic<int> ready;
std::latch all_loaded(1);

void await_sleep() {
  for (std::string word; word != "202"; ::usleep(500))
    std::ifstream("/proc/" + std::to_string(::getpid()) + "/syscall") >> word;
  ::usleep(5000);
}

template <class Wait>
[[gnu::noinline]] void serve(const char* scene, Wait wait) {
  WEFT_SPAN(svc, request, (scene, scene));
  wait();
}

void play(const char* scene, auto hold, auto release, auto wait) {
  std::atomic<bool> is_held;
  const std::jthread other([&] {
    hold();
    is_held = true;
    await_sleep();
    release();
  });
  while (!is_held) ::usleep(200);
  serve(scene, wait);
}

void contend(const char* scene, auto& lock) {
  play(scene, [&] { lock.lock(); }, [&] { lock.unlock(); }, [&] { lock.lock(), lock.unlock(); });
}

}  // namespace

extern "C" [[gnu::noinline]] void contend_for_static() {
  static std::mutex inner;
  contend("static", inner);
}

int main() {
  const auto nothing = [] {};
  contend("plain", plain_lock);
  contend("member", shop::cache.shards[1][2].lock);
  contend("array", shop::cache.stripes[3]);
  contend("shared", shop::cache.index);
  contend("heap", *std::make_unique<std::mutex>());
  std::mutex local;
  contend("stack", local);
  static thread_local std::mutex own;
  contend("thread_local", own);
  contend_for_static();
  const auto take = [] { ::pthread_mutex_lock(&recursive_lock); };
  play("data", take, [] { ::pthread_mutex_unlock(&recursive_lock); }, take);
  play("library", lock_library, unlock_library, lock_library);
  play(
      "condition", nothing, [] { shop::cache.filled.notify_all(); },
      [&] {
        std::unique_lock held(local);
        shop::cache.filled.wait(held);
      });

  std::barrier meeting(2);
  play("barrier", nothing, [&] { meeting.arrive_and_wait(); }, [&] { meeting.arrive_and_wait(); });
  play("latch", nothing, [] { all_loaded.count_down(); }, [] { all_loaded.wait(); });
  std::counting_semaphore<8> slots(0);
  play("semaphore", nothing, [&] { slots.release(); }, [&] { slots.acquire(); });
  play(
      "timed_semaphore", nothing, [&] { slots.release(); },
      [&] { (void)slots.try_acquire_for(std::chrono::minutes(1)); });
  play("atomic", nothing, [] { ready = 1, ready.notify_all(); }, [] { ready.wait(0); });
  static std::atomic<long> wide;
  play("wide_atomic", nothing, [] { wide = 1, wide.notify_all(); }, [] { wide.wait(0); });
}
