#pragma once

#include <memory>

#include "capture/cgroup_watcher.hpp"
#include "capture/source.hpp"
#include "capture/tracefs/pid_namespace.hpp"
#include "capture/tracefs/thread_table.hpp"

namespace weft::capture {

/// Resolves a record's thread id to its pid, tid and name at that time, as the recorder's pid
/// namespace knows them. It follows births, renamings and exits in an instance of its own, so that those
/// events do not show in the trace, are not subject to the user's filters, and are not lost when a busy
/// channel overflows.
///
/// Times are those of kernel_clock_ns().
class ThreadWatcher {
 public:
  ThreadWatcher(const Tracefs& tracefs, const AvailableEvents& available);

  /// Follows the target, and has `channel` record the same threads. Only a launched one can be followed from
  /// inside a pid namespace.
  void follow(Output& output, const Target& target, const Instance& channel);
  std::vector<int> wake_descriptors() const;

  /// Takes in the changes before `horizon_ns`, which must have passed.
  void update(uint64_t horizon_ns);
  /// Follows the threads that have entered the target's cgroup, and excludes those that have left it.
  void check_cgroup();
  /// The kernel follows every child of a followed thread, and cannot be told to stop following one. So
  /// children under --no-children, and threads that have left the cgroup, are marked as excluded, and the
  /// recorder drops their events. This says whether there have been any.
  bool has_exclusions() const { return has_exclusions_; }
  std::vector<uint32_t> member_processes() const;
  /// When the launched program replaced weft's child; the largest time until then, and 0 for other targets.
  uint64_t exec_ns() const { return exec_ns_; }

  ThreadTable::Identity identify(uint32_t host_tid, uint64_t time_ns);
  /// Whether ids in the fields of events differ from those that identify() gives.
  bool translates_ids() const { return is_contained_; }
  /// identify() must not be called for an earlier time after this.
  void forget_before(uint64_t time_ns);

 private:
  enum Kind : uint8_t { birth, renaming, exit };

  struct Watched {
    ftrace::EventFormat format;
    const ftrace::Field* tid;
    const ftrace::Field* name;
  };

  struct Change {
    uint64_t time_ns;
    Kind kind;
    uint32_t current_tid;  ///< The thread that was running: the parent, for a birth.
    uint32_t tid;
    bool is_thread;
    std::string name;
  };

  void enable_events();
  void follow_launch(pid_t pid);
  void follow_listed();
  void set_membership(uint32_t tid, ThreadTable::Membership membership, uint64_t time_ns);
  void add_change(uint64_t time_ns, ftrace::Bytes record);
  void apply(const Change& change);
  ctf_writer::Origin look_up(uint32_t host_tid) const;
  void warn_once(const std::string& text);

  const Tracefs& tracefs_;
  const AvailableEvents& available_;
  Instance instance_;
  std::vector<CpuBuffer> buffers_;
  std::array<Watched, 3> watched_;
  std::vector<Change> changes_;
  ThreadTable table_;
  bool is_contained_ = !is_in_host_pid_namespace();
  std::unique_ptr<ForkLog> forks_;
  Output* output_ = nullptr;
  const Instance* channel_ = nullptr;
  Target target_;
  std::optional<CgroupWatcher> cgroup_watcher_;
  HostIds host_ids_{};
  uint64_t exec_ns_ = UINT64_MAX;
  uint64_t forgotten_ns_ = 0;
  bool has_enabled_events_ = false;
  bool has_exclusions_ = false;
  bool has_warned_ = false;
};

}  // namespace weft::capture
