#pragma once

// Follows which path each descriptor of each process was opened with, from the system calls alone. Where it
// cannot be sure, it forgets.

#include <map>
#include <unordered_map>

#include "analysis/calls/syscall_tracker.hpp"

namespace weft::analysis {

class OpenFiles {
 public:
  /// It learns nothing unless the trace has the calls that close descriptors.
  explicit OpenFiles(const Reader& reader);

  /// Takes each call as it begins. Returns the path that it names, or else that of its descriptor; empty if
  /// neither is known.
  std::string enter(const Syscall& call);
  void leave(const Syscall& call, const std::string& path);
  void lose() {
    processes_.clear();
    forks_.clear();
  }

 private:
  struct File {
    std::string path;
    bool survives_exec = false;
  };
  using Files = std::map<int64_t, File>;
  struct Fork {
    Files files;
    int64_t child = 0;  ///< If it has returned before its parent.
  };

  void leave_fork(const Syscall& call);

  const bool is_enabled_;
  std::unordered_map<int64_t, Files> processes_;
  /// By the id of the thread that is forking; once that has returned, by its child's id negated.
  std::map<int64_t, Fork> forks_;
};

/// The descriptor that a call is about, if any.
std::optional<int64_t> descriptor_of(const Syscall& call);

}  // namespace weft::analysis
