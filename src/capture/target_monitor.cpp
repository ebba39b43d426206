#include "capture/target_monitor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "capture/target_scanner.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t monitor_period_ns = 100'000'000;
/// If this many searches in a row each find a new descendant that has ended, they are still multiplying.
constexpr int max_searches = 8;

/// PIDFD_GET_INFO, whose exit status Linux 6.15 added.
struct ProcessInfo {
  static constexpr uint64_t wants_exit = 1 << 3;
  uint64_t mask = wants_exit;
  uint8_t others[52] = {};
  int32_t wait_status = 0;
};
static_assert(sizeof(ProcessInfo) == 64);

/// A process that -p names.
class NamedProcess {
 public:
  explicit NamedProcess(pid_t pid) : pid_(pid), pidfd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {
    if (!pidfd_) {
      throw Error(ESRCH, fmt::format("there is no process {}", pid),
                  ::kill(pid, 0) == 0 || errno == EPERM ? "that is the id of a thread" : "",
                  "find its id with pgrep or ps");
    }
    if (pid == ::getpid()) {
      throw Error(EINVAL, fmt::format("cannot record process {}", pid), "that is this weft itself",
                  "find the program's id with pgrep or ps");
    }
    stat_path_ = proc_folder_of(pid) + "/stat";
  }

  pid_t pid() const { return pid_; }
  int descriptor() const { return pidfd_.get(); }

  bool has_ended() const {
    pollfd watched = {pidfd_.get(), POLLIN, 0};
    return ::poll(&watched, 1, 0) > 0;
  }

  /// Only the parent can wait() for the status. Before Linux 6.15 we can read it only until the parent has
  /// done so.
  int read_wait_status() const {
    if (const std::string line = read_file(stat_path_).value_or(""); line.find(") Z") != std::string::npos)
      return std::atoi(line.c_str() + line.rfind(' '));
    ProcessInfo info;
    const bool is_told = ::ioctl(pidfd_.get(), _IOWR(0xff, 11, ProcessInfo), &info) == 0;
    return is_told && (info.mask & ProcessInfo::wants_exit) != 0 ? info.wait_status : 0;
  }

 private:
  pid_t pid_;
  Descriptor pidfd_;
  std::string stat_path_;
};

class ProcessMonitor final : public TargetMonitor {
 public:
  ProcessMonitor(const Target& target, ListProcesses list_followed)
      : target_(target), list_followed_(std::move(list_followed)), scanner_(target) {
    for (const pid_t pid : target.pids) named_.emplace_back(pid);
    for (TaskStatus own = TaskStatus::own(); own.exists(); own = own.parent())
      recorder_and_ancestors_.insert(own.pid());
    if (target.includes_children) scanner_.scan();
  }

  Target target() const override { return target_; }
  bool has_processes() const override { return !named_.empty() || has_descendants_; }
  bool has_only_descendants() const override { return named_.empty() && has_descendants_; }
  CrashedProcess take_crash() override { return std::exchange(crash_, {}); }

  std::vector<int> descriptors() const override {
    std::vector<int> descriptors;
    std::ranges::transform(named_, std::back_inserter(descriptors), &NamedProcess::descriptor);
    return descriptors;
  }

  void update() override {
    const size_t ended_count = std::erase_if(named_, [this](const NamedProcess& process) {
      if (!process.has_ended()) return false;
      if (crash_.signal == 0) crash_ = {process.pid(), crash_signal_of(process.read_wait_status())};
      return true;
    });
    if (!target_.includes_children || (ended_count == 0 && monotonic_ns() < next_scan_ns_)) return;
    scanner_.scan();
    has_descendants_ = named_.empty() && find_living_descendant();
    next_scan_ns_ = monotonic_ns() + monitor_period_ns;
  }

 private:
  bool find_living_descendant() {
    // One of weft's ancestors, such as sudo, would wait for weft while weft waited for it.
    const auto keeps_recording_open = [this](uint32_t pid) {
      return !recorder_and_ancestors_.contains(pid) && !has_process_ended(pid);
    };
    // Any process may fork just before it ends. So none is left only if a search that begins after all the
    // known ones have ended finds no other.
    std::set<uint32_t> ended;
    for (int search = 0; search < max_searches; ++search) {
      if (std::ranges::any_of(scanner_.members(), keeps_recording_open)) return true;
      ended.insert(scanner_.members().begin(), scanner_.members().end());
      // A daemon forks and leaves its parent faster than any scan, but a source has seen it born.
      const std::vector<uint32_t> followed = list_followed_();
      for (const uint32_t pid : followed) scanner_.adopt(pid);
      const bool has_new_followed = !std::ranges::includes(ended, scanner_.members());
      scanner_.scan();
      if (!has_new_followed && std::ranges::includes(ended, scanner_.members())) return false;
      ended.insert(followed.begin(), followed.end());
    }
    return true;
  }

  Target target_;
  ListProcesses list_followed_;
  std::vector<NamedProcess> named_;  ///< Those that have not ended.
  TargetScanner scanner_;
  std::set<uint32_t> recorder_and_ancestors_;
  uint64_t next_scan_ns_ = 0;
  bool has_descendants_ = false;
  CrashedProcess crash_;
};

/// An empty cgroup can get processes again, so only its removal is the end.
class CgroupMonitor final : public TargetMonitor {
 public:
  explicit CgroupMonitor(Target target) : target_(std::move(target)) {}

  Target target() const override { return target_; }
  bool has_processes() const override { return exists_; }

  void update() override {
    const uint64_t now_ns = monotonic_ns();
    if (now_ns < next_check_ns_) return;
    exists_ = target_.group->exists();
    next_check_ns_ = now_ns + monitor_period_ns;
  }

 private:
  Target target_;
  uint64_t next_check_ns_ = 0;
  bool exists_ = true;
};

}  // namespace

int crash_signal_of(int wait_status) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS, SIGTRAP}) {
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == signal) return signal;
  }
  return 0;
}

std::unique_ptr<TargetMonitor> monitor_target(const Target& target, ListProcesses list_followed) {
  if (target.kind == Target::running)
    return std::make_unique<ProcessMonitor>(target, std::move(list_followed));
  if (target.kind == Target::cgroup) return std::make_unique<CgroupMonitor>(target);
  return std::make_unique<TargetMonitor>();
}

}  // namespace weft::capture
