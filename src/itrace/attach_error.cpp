#include "itrace/attach_error.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "itrace/options.hpp"

namespace weft::itrace {

Error explain_attach_error(pid_t tid, int code) {
  const std::string problem = fmt::format("cannot trace process {}", tid);
  const TaskStatus status(tid);
  if (!status.exists())
    return {ESRCH, fmt::format("there is no process {}", tid), {}, "find its id with ps or pgrep"};
  if (status.text("State").starts_with('Z')) return {ESRCH, problem, "it has ended"};
  if (TaskStatus tracer = status.tracer(); tracer.exists()) {
    if (tracer.text("Name") == worker_name) {
      if (tracer.parent().text("Name") != "weft") {
        return {EBUSY, problem,
                fmt::format("process {}, of an earlier 'weft itrace', is finishing a system call that it "
                            "interrupted",
                            tracer.pid()),
                "try again when that call has returned; killing the process would cut the call short"};
      }
      tracer = tracer.parent();
    }
    return {EBUSY, problem,
            fmt::format("another tracer has it already: {}, process {}", tracer.text("Name"), tracer.pid()),
            "detach that debugger or tracer first"};
  }
  if (status.number("Kthread") != 0) return {code, problem, "it is a kernel thread"};

  const bool is_privileged = (TaskStatus::own().number("CapEff", 16) >> CAP_SYS_PTRACE & 1) != 0;
  if (!is_privileged && status.number("Uid") != ::getuid()) {
    return {code, problem, fmt::format("it belongs to another user, with uid {}", status.number("Uid")),
            "run weft as that user, or with sudo"};
  }
  struct stat memory{};
  if (!is_privileged && ::stat((proc_folder_of(tid) + "/mem").c_str(), &memory) == 0 &&
      memory.st_uid != ::getuid()) {
    return {code, problem, "it has changed its user or made itself undumpable", "use sudo"};
  }
  const int scope = read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0")[0] - '0';
  if (scope >= 3 || (scope >= 1 && !is_privileged)) {
    return {code, problem, fmt::format("Yama forbids it: kernel.yama.ptrace_scope is {}", scope),
            scope == 1   ? "start the program with 'weft itrace FUNCTION -- COMMAND', or use sudo"
            : scope == 2 ? "use sudo"
                         : "that setting lasts until the machine restarts"};
  }
  return errno_error(
      code, problem,
      "a seccomp filter or a security module may forbid ptrace; a container needs --cap-add SYS_PTRACE");
}

}  // namespace weft::itrace
