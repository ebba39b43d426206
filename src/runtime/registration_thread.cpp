#include "runtime/registration_thread.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <cstring>

#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

enum Phase : uint32_t { absent, starting, running, ending };

std::atomic<uint32_t> phase;
pthread_t registration_thread;
void (*begin_work)();
void (*end_work)();

/// The count includes a main thread that has called pthread_exit. It is 0 if there is no /proc.
size_t count_threads() {
  struct stat64 tasks{};
  return ::stat64("/proc/self/task", &tasks) == 0 ? static_cast<size_t>(tasks.st_nlink - 2) : 0;
}

/// If all of the program's threads call pthread_exit, this thread must end too, or the process would never
/// exit.
bool is_last_thread() {
  if (count_threads() != 2) return false;
  char status[128] = {};
  const Descriptor file(::syscall(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC));
  if (!file || ::syscall(SYS_read, file.get(), status, sizeof status - 1) <= 0) return false;
  const char* const name_end = std::strrchr(status, ')');
  return name_end != nullptr && std::strncmp(name_end, ") Z", 3) == 0;
}

void* run_registration_thread(void*) {
  ::syscall(SYS_prctl, PR_SET_NAME, "weft-events");
  begin_work();
  phase.store(running);
  futex_wake(phase);
  const timespec interval = {2, 0};
  do {
    futex_wait(phase, running, &interval);
  } while (phase.load() == running && !is_last_thread());
  end_work();
  if (phase.load() == running) forget_registration_thread();
  return nullptr;
}

}  // namespace

bool process_has_one_thread() { return count_threads() == 1; }

bool start_registration_thread(void (*begin)(), void (*end)()) {
  begin_work = begin;
  end_work = end;
  phase.store(starting);
  // The new thread inherits this mask. The C library keeps out of it the signals that it needs itself.
  sigset_t all;
  sigset_t saved;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &saved);
  const bool has_started =
      ::pthread_create(&registration_thread, nullptr, run_registration_thread, nullptr) == 0;
  ::pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  if (!has_started) forget_registration_thread();
  while (phase.load() == starting) futex_wait(phase, starting);
  return has_started;
}

bool stop_registration_thread() {
  uint32_t expected = running;
  if (!phase.compare_exchange_strong(expected, ending)) return false;
  futex_wake(phase);
  ::pthread_join(registration_thread, nullptr);
  forget_registration_thread();
  return true;
}

void forget_registration_thread() { phase.store(absent); }

}  // namespace weft::runtime
