#include "runtime/mapper.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include <algorithm>
#include <cstring>

#include "runtime/job_watch.hpp"
#include "runtime/memory.hpp"
#include "runtime/process.hpp"
#include "runtime/registration_thread.hpp"
#include "runtime/system.hpp"

// glibc's other name for clone, which sanitizers do not intercept.
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier)
extern "C" __attribute__((visibility("default"))) int __clone(int (*start)(void*), void* stack, int flags,
                                                              void* argument, ...);

namespace weft::runtime {
namespace {

constexpr uint64_t first_poll_interval_ns = 50'000;
constexpr int waiters_woken_by_each = 32;

/// The id of the thread that prepares or runs a job, or 0. The kernel writes it for a job's own thread.
std::atomic<uint32_t> worker;
std::atomic<uint32_t> blocked_worker;
/// How many events have waited for the current job, how many sleep now, and how many have ever gone on.
std::atomic<uint32_t> waiter_count, sleeper_count, departure_count;

/// The job's thread blocks every signal, so this small stack is enough.
alignas(16) char job_stack[8192];

/// The thread shares the thread pointer of the one that started it, which may have ended since. So it must
/// not read the stack protector's canary.
__attribute__((no_stack_protector)) int run_job(void* job) {
  reinterpret_cast<void (*)()>(job)();
  return 0;
}

bool start_job_thread(void (*job)()) {
  const uint64_t all_signals = ~uint64_t{0};
  uint64_t saved = 0;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &saved, sizeof saved);
  constexpr int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                        CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  const int tid = __clone(run_job, job_stack + sizeof job_stack, flags, reinterpret_cast<void*>(job), &worker,
                          nullptr, &worker);
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved, nullptr, sizeof saved);
  return tid > 0;
}

/// The state of one of this process's threads, as the letter that ps shows; 0 if it is unknown.
char state_of_thread(uint32_t tid) {
  if (has_seccomp_filter()) return 0;
  char text[64] = "/proc/self/task/";
  // std::to_chars has a table that would keep dlclose from unloading the module.
  char* const digits = text + std::strlen(text);
  char* end = digits;
  for (; tid != 0; tid /= 10) *end++ = static_cast<char>('0' + tid % 10);
  std::reverse(digits, end);
  std::memcpy(end, "/stat", sizeof "/stat");
  const Descriptor file(::syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC));
  if (!file || ::syscall(SYS_read, file.get(), text, sizeof text - 1) != sizeof text - 1) return 0;
  const char* const name_end = std::strrchr(text, ')');
  return name_end != nullptr && name_end[1] == ' ' ? name_end[2] : 0;
}

/// 0 if it is unknown.
uint64_t cpu_time_of_thread(uint32_t tid) {
  timespec time = {};
  // The kernel's encoding of a thread's clock, as pthread_getcpuclockid makes it.
  ::syscall(SYS_clock_gettime, static_cast<clockid_t>(~tid << 3 | 6), &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

JobLook look_at_job(uint32_t tid, uint64_t now_ns) {
  const char state = state_of_thread(tid);
  return {now_ns, state, state != 0 ? cpu_time_of_thread(tid) : 0, mapped_piece_count.load()};
}

}  // namespace

bool has_seccomp_filter() { return ::syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0; }

bool is_mapper_busy() { return worker.load() != 0; }

bool claim_mapper() {
  uint32_t other = worker.load();
  // A forked child can find its parent's job here, which nobody will finish.
  if (other != 0 && (current_process() != nullptr || ::syscall(SYS_tgkill, own_pid(), other, 0) == 0))
    return false;
  if (!worker.compare_exchange_strong(other, own_tid())) return false;
  blocked_worker.store(0, std::memory_order_relaxed);
  waiter_count.store(0, std::memory_order_relaxed);
  return true;
}

void release_mapper() { worker.store(0); }

void start_mapper(void (*job)(), bool may_wait) {
  const bool runs_here =
      may_wait || __libc_single_threaded != 0 || has_seccomp_filter() || process_has_one_thread();
  if (!runs_here && start_job_thread(job)) return;
  job();
  release_mapper();
}

bool await_mapper() {
  // If all waiters polled alike, a thousand of them would keep the job from the CPU. So the later one comes,
  // the longer it sleeps, and each that leaves wakes some others.
  const uint64_t place = std::min(waiter_count.fetch_add(1, std::memory_order_relaxed), 1000U) + 1;
  const timespec interval = {
      0, static_cast<long>(std::min(place * place * first_poll_interval_ns, runnable_timeout_ns / 2))};
  JobWatch watch;
  uint32_t tid = 0;
  for (;;) {
    const uint32_t departures = departure_count.load();
    const uint32_t earlier_tid = std::exchange(tid, worker.load());
    if (tid == 0 || tid == blocked_worker.load()) break;
    if (const uint64_t now_ns = monotonic_ns(); tid != earlier_tid) {
      watch.begin_job(now_ns);
    } else if (watch.needs_look(now_ns) && watch.is_blocked_after(look_at_job(tid, now_ns))) {
      blocked_worker.store(tid);
      continue;
    }
    ++sleeper_count;
    futex_wait(departure_count, departures, &interval);
    --sleeper_count;
  }
  ++departure_count;
  if (sleeper_count.load() != 0) futex_wake(departure_count, waiters_woken_by_each);
  return tid == 0;
}

}  // namespace weft::runtime
