#pragma once

#include "capture/attach/newcomers.hpp"
#include "capture/attach/process_slots.hpp"
#include "capture/attach/system_config.hpp"
#include "capture/ring/listener.hpp"

namespace weft::capture {

/// Attaches to a running process, or all of them, and sees them off again.
class Attacher {
 public:
  /// Throws Error.
  Attacher(const Target& target, const wire::RecorderConfig& config, Listener& listener, Output& output,
           bool trusts_seccomp);
  Attacher(const Attacher&) = delete;
  ~Attacher() { detach(); }

  /// Catches what no configuration reaches: an exec, a first library with tracepoints, a program in a
  /// container. Returns the time until it is next due.
  uint64_t look_again(uint64_t now_ns);
  void detach();

  bool has_warned() const { return has_warned_; }
  bool has_found_tracepoints() const { return has_found_tracepoints_; }

 private:
  std::vector<uint32_t> with_target(std::vector<uint32_t> pids) const;
  void warn(const std::vector<std::string>& texts);
  void attach_to(pid_t pid);
  void attach_if_possible(pid_t pid);

  Target target_;
  wire::RecorderConfig config_;
  Listener& listener_;
  Output& output_;
  ModuleFiles files_;
  std::optional<SystemConfig> system_config_;
  Newcomers newcomers_;
  uint64_t period_ns_;
  uint64_t next_look_ns_ = 0;
  bool trusts_seccomp_;
  bool has_found_tracepoints_ = false;
  bool has_taken_slots_ = false;
  bool has_warned_ = false;
  bool is_attached_ = true;
};

}  // namespace weft::capture
