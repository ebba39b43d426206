#include "runtime/mapper.hpp"

#include <sys/single_threaded.h>

#include <climits>

#include "runtime/process.hpp"
#include "runtime/registration_thread.hpp"
#include "runtime/seccomp.hpp"
#include "runtime/spill_files.hpp"
#include "runtime/system.hpp"
#include "wire/seccomp.hpp"

// glibc's other name for clone, which sanitizers do not intercept.
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier)
extern "C" __attribute__((visibility("default"))) int __clone(int (*start)(void*), void* stack, int flags,
                                                              void* argument, ...);

namespace weft::runtime {
namespace {

constexpr uint64_t longest_awaited_job_ns = 6'000'000;

/// The id of the thread that prepares or runs a job, or 0. The kernel writes it for a job's own thread.
std::atomic<uint32_t> worker;
wire::Atomic64 job_start_ns;
std::atomic<bool> is_awaited;

/// The job's thread blocks every signal, so this small stack is enough.
alignas(16) char job_stack[8192];

/// The thread shares the thread pointer of the one that started it, which may have ended since. So it must
/// not read the stack protector's canary.
__attribute__((no_stack_protector)) int run_job(void* job) {
  reinterpret_cast<void (*)()>(job)();
  close_spill_files();
  return 0;
}

bool start_job_thread(void (*job)()) {
  const uint64_t all_signals = ~uint64_t{0};
  uint64_t saved = 0;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &saved, sizeof saved);
  const int tid = __clone(run_job, job_stack + sizeof job_stack, wire::mapper_clone_flags,
                          reinterpret_cast<void*>(job), &worker, nullptr, &worker);
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved, nullptr, sizeof saved);
  return tid > 0;
}

}  // namespace

bool is_mapper_busy() { return worker.load() != 0; }

bool claim_mapper() {
  uint32_t other = worker.load();
  // A forked child can find its parent's job here, which nobody will finish.
  if (other != 0 && (current_process() != nullptr || ::syscall(SYS_tgkill, own_pid(), other, 0) == 0))
    return false;
  if (!worker.compare_exchange_strong(other, own_tid())) return false;
  job_start_ns.store(monotonic_ns());
  if (!has_unknown_filter()) keep_spill_files();
  return true;
}

void release_mapper() {
  close_spill_files();
  worker.store(0);
  if (is_awaited.exchange(false)) futex_wake(worker, INT_MAX);
}

void start_mapper(void (*job)(), bool may_wait) {
  const bool runs_here =
      may_wait || __libc_single_threaded != 0 || has_unknown_filter() || process_has_one_thread();
  if (!runs_here && start_job_thread(job)) return;
  job();
  release_mapper();
}

bool has_job_ended() {
  const uint32_t tid = worker.load();
  if (tid == 0 || !has_unknown_filter()) return tid == 0;
  is_awaited.store(true);
  const uint64_t start_ns = job_start_ns.load();
  if (const uint64_t age_ns = monotonic_ns() - start_ns; age_ns < longest_awaited_job_ns) {
    const timespec timeout = {0, static_cast<long>(longest_awaited_job_ns - age_ns)};
    futex_wait(worker, tid, &timeout);
  }
  return worker.load() != tid;
}

}  // namespace weft::runtime
