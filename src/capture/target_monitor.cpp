#include "capture/target_monitor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"

namespace weft::capture {
namespace {

/// PIDFD_GET_INFO, whose exit status Linux 6.15 added.
struct ProcessInfo {
  static constexpr uint64_t wants_exit = 1 << 3;
  uint64_t mask = wants_exit;
  uint8_t others[52] = {};
  int32_t wait_status = 0;
};
static_assert(sizeof(ProcessInfo) == 64);

class RunningProcess final : public TargetMonitor {
 public:
  explicit RunningProcess(pid_t pid)
      : pid_(pid), process_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {
    if (!process_) {
      throw Error(ESRCH, fmt::format("there is no process {}", pid),
                  ::kill(pid, 0) == 0 || errno == EPERM ? "that is the id of a thread" : "",
                  "find its id with pgrep or ps");
    }
    status_path_ = proc_folder_of(pid) + "/stat";
  }

  Target target() const override { return {Target::running, {pid_}}; }
  std::vector<int> descriptors() const override { return {process_.get()}; }
  bool has_processes() const override { return !has_ended_; }
  int take_crash() override { return std::exchange(crash_, 0); }

  void update() override {
    pollfd watched = {process_.get(), POLLIN, 0};
    if (has_ended_ || ::poll(&watched, 1, 0) <= 0) return;
    has_ended_ = true;
    crash_ = crash_signal_of(read_wait_status());
  }

 private:
  /// Only the parent is told it. On older kernels it is gone once the parent has asked.
  int read_wait_status() const {
    if (const std::string line = read_file(status_path_).value_or("");
        line.find(") Z") != std::string::npos) {
      return std::atoi(line.c_str() + line.rfind(' '));
    }
    ProcessInfo info;
    const bool is_told = ::ioctl(process_.get(), _IOWR(0xff, 11, ProcessInfo), &info) == 0;
    return is_told && (info.mask & ProcessInfo::wants_exit) != 0 ? info.wait_status : 0;
  }

  pid_t pid_;
  Descriptor process_;
  std::string status_path_;
  bool has_ended_ = false;
  int crash_ = 0;
};

}  // namespace

int crash_signal_of(int wait_status) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS, SIGTRAP}) {
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == signal) return signal;
  }
  return 0;
}

std::unique_ptr<TargetMonitor> watch_process(pid_t pid) { return std::make_unique<RunningProcess>(pid); }

}  // namespace weft::capture
