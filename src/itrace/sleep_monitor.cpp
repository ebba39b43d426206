#include "itrace/sleep_monitor.hpp"

#include <fmt/core.h>
#include <sched.h>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "itrace/thread_stat.hpp"

namespace weft::itrace {
namespace {

uint64_t read_last_run_ns(const std::string& folder) {
  const std::string text = read_file(folder + "/sched").value_or("");
  const size_t line = text.find("\nse.exec_start");
  if (line == std::string::npos) return 0;
  std::string_view rest = std::string_view(text).substr(line);
  take_until(rest, ':');
  const uint64_t milliseconds = leading_number(take_until(rest, '.')).value_or(0);
  return milliseconds * 1'000'000 + leading_number(rest).value_or(0);
}

/// Reads the scheduler's task clock of a CPU, which leaves out interrupts and steal time. That can be done
/// only by running on the CPU. Returns 0 if this thread may not run there.
uint64_t scheduler_clock_ns(uint32_t cpu) {
  cpu_set_t allowed, only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      ::sched_setaffinity(0, sizeof only, &only) != 0)
    return 0;
  // Reading this thread's CPU time makes the kernel update its se.exec_start.
  timespec unused{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);
  const uint64_t now_ns = read_last_run_ns("/proc/thread-self");
  ::sched_setaffinity(0, sizeof allowed, &allowed);
  return now_ns;
}

uint64_t sleeps_in(const TaskStatus& status, const Thread& thread) {
  return status.number("voluntary_ctxt_switches") - thread.resumptions();
}

}  // namespace

uint64_t count_sleeps(const Thread& thread) { return sleeps_in(TaskStatus(thread.tid()), thread) - 1; }

bool SleepMonitor::note_new_sleep(const Thread& thread) {
  const TaskStatus status(thread.tid());
  if (!status.text("State").starts_with('S') || sleeps_ == sleeps_in(status, thread)) return false;
  sleeps_ = sleeps_in(status, thread);
  call_ = read_file(proc_folder_of(thread.tid()) + "/syscall").value_or("");
  seen_ns_ = monotonic_ns();
  last_ran_ns_ = 0;
  return true;
}

void SleepMonitor::poll(const Thread& thread) { note_new_sleep(thread); }

void SleepMonitor::poll_at_attach(const Thread& thread) {
  if (!note_new_sleep(thread)) return;
  cpu_ = ThreadStat::of(thread.tid()).value_or(ThreadStat()).cpu;
  last_ran_ns_ = read_last_run_ns(proc_folder_of(thread.tid()));
}

uint64_t SleepMonitor::begin_ns(const Thread& thread, uint64_t number,
                                std::span<const uint64_t> arguments) const {
  std::string call = std::to_string(number);
  for (const uint64_t argument : arguments) call += fmt::format(" {:#x}", argument);
  if (sleeps_ != count_sleeps(thread) || !call_.starts_with(call)) return monotonic_ns();
  const uint64_t clock_ns = last_ran_ns_ != 0 ? scheduler_clock_ns(cpu_) : 0;
  if (clock_ns <= last_ran_ns_) return seen_ns_;
  const uint64_t now_ns = monotonic_ns();
  return std::min(seen_ns_, now_ns - std::min(now_ns, clock_ns - last_ran_ns_));
}

}  // namespace weft::itrace
