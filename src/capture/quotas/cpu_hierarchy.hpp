#pragma once

// The cgroups of the cpu controller, v1 or v2, as this process sees them.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft::capture {

struct CpuLimit {
  uint64_t quota_ns = 0, period_ns = 0;
};

/// A cgroup's totals since it was made.
struct ThrottleCounts {
  uint64_t periods = 0, throttled_periods = 0;
  uint64_t throttled_ns = 0;  ///< Summed over the CPUs. It grows only as a throttled CPU is released.
};

class CpuHierarchy {
 public:
  /// Empty if it is not mounted.
  static std::optional<CpuHierarchy> find();

  /// The kernel's id for the cgroup that this process knows as "/"; 0 if that is not mounted.
  uint64_t root_id() const;
  /// The outermost folder that is mounted.
  const std::string& top() const { return top_; }
  /// The folder of a task's cgroup, given its folder in /proc. Empty if it has gone or that is not mounted.
  std::string folder_of(const std::string& proc_folder) const;
  /// As /proc/PID/cgroup would have it. A cgroup above our root is named from the top.
  std::string name_of(const std::string& folder) const;

  /// Empty for a cgroup without a quota of its own.
  std::optional<CpuLimit> read_limit(const std::string& folder) const;
  /// Empty once the cgroup has been removed.
  std::optional<ThrottleCounts> read_counts(const std::string& folder) const;
  /// Whether any cgroup has ever been throttled. It reads them all.
  bool has_throttled_any() const;
  /// The throttled time that quotas above the top have caused. Empty if it is the root, and before Linux 6.6.
  std::optional<ThrottleCounts> read_counts_above_top() const;

 private:
  std::string path_of(const std::string& proc_folder) const;

  bool is_v2_ = false;
  std::string top_;
  /// A cgroup namespace can begin below the top, or a container can have only its own part mounted. At most
  /// one of these is not empty.
  std::string root_below_top_, top_below_root_;
};

}  // namespace weft::capture
