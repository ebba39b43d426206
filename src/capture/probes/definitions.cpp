#include "capture/probes/definitions.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/tracefs/cpu_buffer.hpp"

namespace weft::capture {
namespace {

constexpr std::string_view group_prefix = "weft_";
constexpr size_t max_events = 4096;

const char* list_name(ProbeType type) {
  return type == ProbeType::uprobe ? "uprobe_events" : "kprobe_events";
}

/// Truncating the list would remove everybody's probes.
bool append_to(int tracefs, const char* list, std::string_view command) {
  const Descriptor file(::openat(tracefs, list, O_WRONLY | O_APPEND | O_CLOEXEC));
  return file && write_all(file.get(), command);
}

/// Each byte from the lifeline is the type of the next event. This allocates nothing, as after any fork.
[[noreturn]] void guard(int lifeline, int tracefs, const char* group) {
  ::setsid();
  ::prctl(PR_SET_NAME, "weft-probes");
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  tracefs = ::fcntl(tracefs, F_DUPFD, 2);
  ::dup2(lifeline, 0);
  ::dup2(tracefs, 1);
  if (::syscall(SYS_close_range, 2, ~0U, 0) != 0) {
    for (int number = 2; number < 1024; ++number) ::close(number);
  }

  ProbeType types[max_events + 1];
  size_t count = 0;
  while (count <= max_events && ::read(0, &types[count], 1) == 1) ++count;
  // A killed recorder's perf events are closed one by one, and until then their probes are busy.
  int patience = 6000;
  for (size_t index = 0; index < count; ++index) {
    char command[96];
    std::snprintf(command, sizeof command, "-:%s/p%zu\n", group, index);
    while (!append_to(1, list_name(types[index]), command) && errno == EBUSY && --patience > 0)
      ::usleep(10'000);
  }
  ::syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

}  // namespace

std::string uprobe_place(int descriptor, uint64_t offset) {
  return fmt::format("/proc/self/fd/{}:0x{:x}", descriptor, offset);
}

ProbeDefinitions::ProbeDefinitions(const Tracefs& tracefs)
    : tracefs_(tracefs), group_(fmt::format("{}{:x}_{:x}", group_prefix, kernel_clock_ns(), ::getpid())) {
  remove_abandoned();
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw errno_error(errno, "cannot set up probes");
  const Descriptor other_end(ends[0]);
  lifeline_.reset(ends[1]);
  // With no exit signal, it is not among the children that the recording waits for.
  guardian_ = static_cast<pid_t>(::syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
  if (guardian_ == 0) guard(other_end.get(), tracefs.top.descriptor(), group_.c_str());
  if (guardian_ < 0) throw errno_error(errno, "cannot set up probes");
}

ProbeDefinitions::~ProbeDefinitions() {
  // A program that is held before its exec has a copy of the descriptor, so closing ours would not do.
  ::shutdown(lifeline_.get(), SHUT_WR);
  TEMP_FAILURE_RETRY(::waitpid(guardian_, nullptr, __WCLONE));
}

/// For when a guardian was killed too. The kernel refuses to remove a probe that is in use, and a recorder
/// starts to use its own well within a minute.
void ProbeDefinitions::remove_abandoned() const {
  constexpr uint64_t minute_ns = 60'000'000'000;
  for (const ProbeType type : {ProbeType::uprobe, ProbeType::kprobe}) {
    const std::string text = tracefs_.top.read(list_name(type)).value_or("");
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      take_until(line, ':');
      const std::string_view name = take_until(line, ' ');
      if (!name.starts_with(group_prefix) || name.find("/p") == std::string_view::npos) continue;
      const auto made_ns = leading_number(name.substr(group_prefix.size()), 16);
      if (made_ns && *made_ns > UINT32_MAX / 8 && *made_ns + minute_ns < kernel_clock_ns()) {
        append_to(tracefs_.top.descriptor(), list_name(type), fmt::format("-:{}\n", name));
      }
    }
  }
}

KernelEvent ProbeDefinitions::define(ProbeType type, const std::vector<Probe>& probes) {
  std::string problem = fmt::format("cannot put a probe on {}", probes.at(0).what);
  if (!tracefs_.top.has(list_name(type))) {
    throw Error(ENOTSUP, problem,
                fmt::format("this kernel was built without {}",
                            type == ProbeType::uprobe ? "CONFIG_UPROBE_EVENTS" : "CONFIG_KPROBE_EVENTS"),
                "use a distribution's kernel");
  }
  if (count_ == max_events)
    throw Error(E2BIG, problem, fmt::format("a recording can have {} probes", max_events));
  const std::string name = fmt::format("p{}", count_++);
  ::send(lifeline_.get(), &type, 1, MSG_NOSIGNAL);
  // The number is how many calls can be under way at once; the default suits no function that sleeps.
  const char* const kind = type == ProbeType::kretprobe ? "r1024" : "p";
  for (const Probe& probe : probes) {
    if (append_to(tracefs_.top.descriptor(), list_name(type),
                  fmt::format("{}:{}/{} {}\n", kind, group_, name, probe.text)))
      continue;
    const int code = errno;
    problem = fmt::format("cannot put a probe on {}", probe.what);
    if (code == EACCES || code == EPERM || code == EROFS)
      throw errno_error(code, problem, "run weft with sudo");
    if (type == ProbeType::uprobe) throw errno_error(code, problem);
    throw Error(code, problem, "the kernel does not allow one there",
                "choose a caller, or a tracepoint from 'weft list'");
  }
  std::string text = tracefs_.top.read(fmt::format("events/{}/{}/format", group_, name)).value_or("");
  auto format = ftrace::parse_event_format(group_, text, {});
  if (!format) throw Error(EIO, problem, "the kernel's description of it cannot be read");
  return {std::move(*format), std::move(text)};
}

}  // namespace weft::capture
