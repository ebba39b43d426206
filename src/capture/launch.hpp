#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "capture/signals.hpp"
#include "capture/target_monitor.hpp"

namespace weft::capture {

/// The command could not be started.
struct LaunchError : Error {
  using Error::Error;
  /// 126 or 127, as in a shell.
  int exit_status() const { return code() == ENOENT ? 127 : 126; }
};

/// The file that a shell would run for `name`, if there is one.
std::optional<std::string> find_program(const std::string& name);

/// A list as exec takes it, which points into `words`.
std::vector<char*> pointers_to(std::vector<std::string>& words);

/// A command, and everything that it starts: orphans become weft's children, so that daemons are waited for.
class Launch final : public TargetMonitor {
 public:
  /// Forks the command, with `additions` ("NAME=value") in its environment, and holds it before its exec.
  Launch(std::vector<std::string> command, const std::vector<std::string>& additions,
         const RecorderSignals& signals);
  Launch(const Launch&) = delete;
  /// A command that is still held never runs; one that runs is left running.
  ~Launch() override;

  pid_t pid() const { return pid_; }
  Target target() const override { return {Target::launched, {pid_}}; }

  /// Lets the exec happen, and returns when it has. Throws LaunchError.
  void release() override;

  void update() override;
  CrashedProcess take_crash() override { return std::exchange(crash_, {}); }
  /// The command's exit status, as a shell reports it. Empty while it runs.
  std::optional<int> exit_status() const { return exit_status_; }
  bool has_processes() const override { return has_processes_; }
  bool has_only_descendants() const override { return has_processes_ && exit_status_; }

  /// Signals the command, unless it has ended.
  void send(int signal) const;

 private:
  std::string name_;
  pid_t pid_ = 0;
  Descriptor channel_;  ///< A byte to the child releases it; an errno from it is a failed exec.
  std::optional<int> exit_status_;
  bool has_processes_ = true;
  CrashedProcess crash_;
};

}  // namespace weft::capture
