// contended_service SCENE...: in each scene one request waits for something that other threads hold.
// The threads take their steps in a fixed order, so no scene depends on the scheduler's luck.

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <coroutine>
#include <fstream>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

#include <weft/trace.h>

// The barrier after each call keeps it from becoming a jump, which would take the caller off the stack.
#define PLACE(name, ...)                                 \
  extern "C" [[gnu::noinline]] void name() {             \
    __VA_ARGS__;                                         \
    std::atomic_signal_fence(std::memory_order_seq_cst); \
  }

PLACE(hold_long, ::usleep(40'000))
PLACE(idle_without_lock, ::usleep(30'000))

extern "C" [[gnu::noinline]] void take(std::mutex& mutex) {
  mutex.lock();
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

namespace {

using Step = std::function<void()>;

const char* scene = "";
std::atomic<bool> is_serving;

void serve(const Step& work) {
  WEFT_SPAN(svc, request, (scene, scene));
  is_serving = true;
  work();
  is_serving = false;
}

void await_sleep(pid_t tid, long call = SYS_futex) {
  for (long current = -1; current != call; ::usleep(200)) {
    if (!(std::ifstream("/proc/" + std::to_string(tid) + "/syscall") >> current)) current = -1;
  }
}

void await_request(long call = SYS_futex) {
  while (!is_serving) ::usleep(200);
  await_sleep(::getpid(), call);
}

struct Actor {
  pid_t tid = 0;
  std::jthread thread;

  /// Returns once the thread has taken its first step.
  Actor(const char* name, const Step& first, const Step& rest) {
    std::atomic<bool> is_ready;
    thread = std::jthread([this, name, first, rest, &is_ready] {
      ::pthread_setname_np(::pthread_self(), name);
      tid = ::gettid();
      first();
      is_ready = true;
      rest();
    });
    while (!is_ready) ::usleep(200);
  }
};

/// The culprit holds its share for long. The bystander takes one at the last moment, and lets go last.
void share(const Step& take_share, const Step& give_share, const Step& take_all, long call = SYS_futex) {
  std::latch has_joined(1), has_left(1);
  const Actor culprit("culprit", take_share, [&] {
    has_joined.wait();
    give_share();
    has_left.count_down();
  });
  const Actor bystander(
      "bystander", [] {},
      [&] {
        await_request(call);
        idle_without_lock();
        take_share();
        has_joined.count_down();
        has_left.wait();
        give_share();
      });
  serve(take_all);
}

void share_rwlock() {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  share([&] { ::pthread_rwlock_rdlock(&lock); }, [&] { ::pthread_rwlock_unlock(&lock); },
        [&] { ::pthread_rwlock_wrlock(&lock); });
}

void share_shared_mutex() {
  std::shared_mutex mutex;
  share([&] { mutex.lock_shared(); }, [&] { mutex.unlock_shared(); },
        [&] { const std::lock_guard lock(mutex); });
}

/// The first to come takes the semaphore for all, and the last to go gives it back.
void share_semaphore() {
  sem_t semaphore;
  ::sem_init(&semaphore, 0, 1);
  std::atomic<int> count;
  share([&] { count++ == 0 && ::sem_wait(&semaphore); }, [&] { --count == 0 && ::sem_post(&semaphore); },
        [&] { ::sem_wait(&semaphore); });
}

void share_system_v_semaphore() {
  const int id = ::semget(IPC_PRIVATE, 1, 0600);
  const auto add = [id](short amount) {
    sembuf operation = {0, amount, 0};
    ::syscall(SYS_semop, id, &operation, 1);
  };
  share([&] { add(1); }, [&] { add(-1); }, [&] { add(0); }, SYS_semop);
  ::semctl(id, 0, IPC_RMID);
}

void hold_alone(const Step& acquire, const Step& release, const Step& request) {
  const Actor culprit("culprit", acquire, [&] {
    await_request();
    hold_long();
    release();
  });
  serve(request);
}

void read_alone() {
  std::shared_mutex mutex;
  hold_alone([&] { mutex.lock_shared(); }, [&] { mutex.unlock_shared(); },
             [&] { const std::lock_guard lock(mutex); });
}

/// That other threads run says nothing against a writer's having held the lock.
void write_among_others() {
  std::shared_mutex mutex;
  const std::jthread ticker([](const std::stop_token& stop) {
    while (!stop.stop_requested()) ::usleep(1000);
  });
  hold_alone([&] { mutex.lock(); }, [&] { mutex.unlock(); }, [&] { const std::lock_guard lock(mutex); });
}

/// The holder waits for another lock, in the function in which the request waits.
void wait_in_same_place() {
  std::mutex outer, inner;
  std::atomic<pid_t> holder_tid;
  const Actor culprit(
      "culprit", [&] { inner.lock(); },
      [&] {
        await_request();
        await_sleep(holder_tid);
        hold_long();
        inner.unlock();
      });
  const Actor holder(
      "holder", [&] { outer.lock(), holder_tid = ::gettid(); },
      [&] {
        take(inner);
        inner.unlock();
        outer.unlock();
      });
  serve([&] { take(outer), outer.unlock(); });
}

void queue() {
  std::mutex mutex;
  const auto pass = [&] { take(mutex), mutex.unlock(); };
  const Actor culprit(
      "culprit", [&] { mutex.lock(); },
      [&] {
        await_request();
        hold_long();
        mutex.unlock();
      });
  const Actor first("first", [] {}, pass);
  await_sleep(first.tid);
  const Actor second("second", [] {}, pass);
  await_sleep(second.tid);
  serve(pass);
}

/// Filling memory holds the kernel's lock on the mappings, which fork needs.
void fork_behind_mappings() {
  std::atomic<bool> is_filled;
  const Actor filler(
      "filler", [] {},
      [&] {
        constexpr size_t size = size_t{64} << 20;
        void* const memory =
            ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        ::madvise(memory, size, MADV_NOHUGEPAGE);
        ::madvise(memory, size, MADV_DONTFORK);
        while (!is_serving) ::usleep(200);
        for (int turn = 0; turn < 3; ++turn) {
          ::madvise(memory, size, MADV_POPULATE_WRITE);
          ::madvise(memory, size, MADV_DONTNEED);
        }
        is_filled = true;
      });
  serve([&] {
    for (; !is_filled; ::usleep(2000)) {
      if (::fork() == 0) ::_exit(0);
    }
  });
  while (::wait(nullptr) > 0) continue;
}

void vfork_slow_child() {
  serve([] {
    // NOLINTNEXTLINE(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (::vfork() == 0) hold_long(), ::_exit(0);
  });
  ::wait(nullptr);
}

struct Task {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

Task serve_in_two_steps() {
  WEFT_SPAN(svc, request, (scene, scene));
  co_await std::suspend_always();
  hold_long();
}

void suspend() {
  const Task task = serve_in_two_steps();
  idle_without_lock();
  task.handle.resume();
}

void move_to_another_thread() {
  const Task task = serve_in_two_steps();
  std::jthread([&] { idle_without_lock(), task.handle.resume(); });
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, Step> scenes = {
      {"rwlock", share_rwlock},
      {"shared_mutex", share_shared_mutex},
      {"semaphore", share_semaphore},
      {"semop", share_system_v_semaphore},
      {"lone_reader", read_alone},
      {"writer", write_among_others},
      {"same_place", wait_in_same_place},
      {"queue", queue},
      {"fork", fork_behind_mappings},
      {"vfork", vfork_slow_child},
      {"suspended", suspend},
      {"moved", move_to_another_thread},
  };
  for (int index = 1; index < count; ++index) scenes.at(scene = arguments[index])();
}
