#pragma once

#include "capture/attach/process_slots.hpp"
#include "capture/attach/system_config.hpp"
#include "capture/cgroup_watcher.hpp"
#include "capture/ring/listener.hpp"
#include "capture/target_scanner.hpp"

namespace weft::capture {

/// Turns on the tracepoints of a target that weft did not launch, and turns them off again at the end.
///
/// A forked child inherits them with its parent's memory. An exec, a first library with tracepoints and a
/// process that enters the cgroup are found by polling.
class Attacher {
 public:
  /// Throws Error for a process that the target names. For any other it warns.
  Attacher(const Target& target, const wire::RecorderConfig& config, Listener& listener, Output& output);
  Attacher(const Attacher&) = delete;
  ~Attacher() { detach(); }

  /// Readable when poll() should be called early; may be negative.
  int descriptor() const { return cgroup_watcher_ ? cgroup_watcher_->descriptor() : -1; }
  /// Returns the time until it is next due.
  uint64_t poll(uint64_t now_ns);
  /// Whether a process that has sent a ring belongs to the target. If not, its tracepoints are turned off.
  bool admit(pid_t pid);
  void detach();

  bool has_warned() const { return has_warned_; }
  bool has_found_tracepoints() const { return has_found_tracepoints_; }

 private:
  struct Member {
    uint64_t young_until_ns = 0;  ///< A new process is likely to exec, so it is visited at every poll.
    std::optional<size_t> plain_code_hash;  ///< Of its mapped code, when none of that had tracepoints.
    bool has_runtime = false;  ///< At the last visit. If so, its modules are read whatever the hash is.
    bool was_visited = false;
    bool is_attached = false;
  };

  bool is_named(uint32_t pid) const;
  /// Returns the new ones.
  std::vector<uint32_t> update_members(uint64_t now_ns);
  void visit_old_members(uint64_t now_ns);
  void attach_to(uint32_t pid);
  void attach_or_warn(uint32_t pid);
  void detach_from(uint32_t pid);
  void warn(const std::vector<std::string>& texts);

  Target target_;
  wire::RecorderConfig config_;
  Listener& listener_;
  Output& output_;
  ModuleFiles files_;
  std::optional<SystemConfig> system_config_;
  std::optional<CgroupWatcher> cgroup_watcher_;
  TargetScanner scanner_;
  std::map<uint32_t, Member> members_;
  uint32_t last_old_pid_ = 0;  ///< Where visit_old_members() goes on from.
  uint64_t period_ns_;
  uint64_t next_poll_ns_ = 0;
  bool is_starting_ = true;
  bool has_attached_any_ = false;  ///< In the latest listing of the start.
  bool has_found_tracepoints_ = false;
  bool has_warned_ = false;
  bool is_attached_ = true;
};

}  // namespace weft::capture
