#include "itrace/perf_breakpoint.hpp"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <csignal>
#include <string_view>

#include "capture/perf/event.hpp"

namespace weft::itrace {
namespace {

/// Whether the signal arrives before the thread's next instruction. perf normally sends it from an interrupt,
/// but on a real-time kernel it does so later, from a kernel thread.
bool is_signal_immediate() {
  utsname machine{};
  return ::uname(&machine) == 0 &&
         std::string_view(machine.version).find("PREEMPT_RT") == std::string_view::npos;
}

Descriptor open_event(pid_t tid, const perf_event_attr& attributes) {
  if (!is_signal_immediate()) return {};
  Descriptor event = capture::open_perf_event(attributes, tid, -1);
  // Each thread needs descriptors, so a large process could use them all. Half of the limit is kept for other
  // work.
  if (!event || event.get() > ::sysconf(_SC_OPEN_MAX) / 2) return {};
  const f_owner_ex owner = {F_OWNER_TID, tid};
  if (::fcntl(event.get(), F_SETOWN_EX, &owner) != 0 || ::fcntl(event.get(), F_SETSIG, SIGSTOP) != 0 ||
      ::fcntl(event.get(), F_SETFL, O_ASYNC) != 0) {
    return {};
  }
  return event;
}

}  // namespace

bool PerfBreakpoint::watch(pid_t tid, Breakpoint breakpoint) {
  if (breakpoint == breakpoint_) return true;
  const Breakpoint& described = breakpoint.address != 0 ? breakpoint : breakpoint_;
  perf_event_attr attributes = capture::perf_attributes(PERF_TYPE_BREAKPOINT, 0);
  attributes.bp_type = described.is_write ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
  attributes.bp_addr = described.address;
  attributes.bp_len = sizeof(long);
  attributes.sample_period = 1;
  attributes.exclude_kernel = 1;
  attributes.disabled = breakpoint.address == 0;
  if (!event_) {
    event_ = open_event(tid, attributes);
  } else if (::ioctl(event_.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) != 0) {
    *this = {};
  } else if (breakpoint.address == 0) {
    const uint64_t hits = count_hits();
    had_hit_ = std::exchange(known_hits_, hits) != hits || had_hit_;
  }
  if (event_) breakpoint_ = breakpoint;
  return breakpoint_ == breakpoint;
}

void PerfBreakpoint::clear_hits() {
  had_hit_ = false;
  if (breakpoint_.address != 0) known_hits_ = count_hits();
}

uint64_t PerfBreakpoint::count_hits() const {
  uint64_t count = 0;
  return ::read(event_.get(), &count, sizeof count) == sizeof count ? count : known_hits_;
}

}  // namespace weft::itrace
