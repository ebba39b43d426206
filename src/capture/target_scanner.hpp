#pragma once

#include <set>

#include "capture/target.hpp"

namespace weft::capture {

/// Keeps the set of a target's processes up to date, by polling. Unlike a fresh listing, it remembers a
/// descendant whose parent has ended, and reads the status of new processes alone.
class TargetScanner {
 public:
  struct Changes {
    std::vector<uint32_t> added;
    std::vector<uint32_t> removed;  ///< They have ended, or left the cgroup.
  };

  /// It has no members until the first scan.
  explicit TargetScanner(Target target) : target_(std::move(target)) {}

  Changes scan();
  const std::set<uint32_t>& members() const { return members_; }
  /// Adds a descendant that lost its parent before any scan saw it.
  void adopt(uint32_t pid) { members_.insert(pid); }

 private:
  bool may_descendants_have_changed();
  std::vector<uint32_t> list_descendants();
  bool is_new_descendant(uint32_t pid) const;

  Target target_;
  std::set<uint32_t> members_;
  std::set<uint32_t> all_processes_;  ///< Of the machine, at the last scan.
  std::string newest_pid_;
  uint64_t newest_pid_since_ns_ = 0;
  uint64_t scanned_ns_ = 0;
};

}  // namespace weft::capture
