#pragma once

#include <unordered_map>

#include "capture/stacks/address_space.hpp"

namespace weft::capture {

/// The code that each followed process has mapped. A source feeds it the forks, execs and mappings that the
/// kernel reports, in order, and says when a process is over. Times are the trace's.
class AddressSpaces {
 public:
  explicit AddressSpaces(CodeFiles& files) : files_(files) {}

  /// Null for a process that is not followed.
  AddressSpace* find(uint32_t pid);

  /// Follows the process from here with nothing mapped, as at an exec.
  void start_empty(uint32_t pid) { processes_[pid] = {}; }
  /// The child has what its parent has, which is nothing if that is not followed.
  void fork(uint32_t parent_pid, uint32_t pid, uint64_t time_ns);
  /// Opens the mapping's file at once, while the process is likely to be there still. Returns what is now at
  /// its address, which is valid until the process's next change; null if the mapping is empty.
  Mapping* add(uint32_t pid, Mapping mapping);
  void erase(uint32_t pid) { processes_.erase(pid); }

  /// Adds what /proc shows and is not known yet. Returns whether there was any.
  bool add_from_proc(uint32_t pid, uint64_t time_ns);
  /// For when a mapping may have gone unreported: at the next add_from_proc, /proc prevails where it differs.
  void doubt(uint32_t pid) { processes_[pid].is_doubted = true; }
  bool is_doubted(uint32_t pid) const;

 private:
  struct Process {
    AddressSpace space;
    bool is_doubted = false;
  };

  CodeFiles& files_;
  std::unordered_map<uint32_t, Process> processes_;
};

}  // namespace weft::capture
