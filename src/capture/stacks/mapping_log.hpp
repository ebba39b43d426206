#pragma once

#include <chrono>
#include <map>
#include <set>

#include "capture/source.hpp"
#include "capture/stacks/code_file.hpp"

namespace weft::capture {

/// Stores in a trace which code its processes had where, for the reader to name addresses by. Only the
/// mappings that some address refers to need to be added. docs/trace-layout.md describes the files.
///
/// Where the recording gives up events, the log is written anew from time to time, without the processes that
/// have ended and have no events left. A service that forks would otherwise fill the trace with them.
class MappingLog {
 public:
  /// `name` is the kind of the sinks that get the stacks.
  MappingLog(Output& output, std::string name) : output_(output), name_(std::move(name)) {}

  Output& output() { return output_; }
  /// The mapping holds from its since_ns until another one of that process covers the address.
  void add(uint32_t pid, const Mapping& mapping);
  /// For a process that may have run JIT-compiled code.
  void expect_jit_map(uint32_t pid);
  /// Copies into the trace those processes' /tmp/perf-PID.map files, and the mapped files that have been
  /// deleted or replaced since they were added.
  void store_files();

 private:
  struct Logged {
    std::string lines;
    uint64_t ended_by_ns = 0;  ///< 0 until it has been found gone.
  };

  void compact();
  std::string file_name() const;
  /// `original` names the file in a warning.
  void store_copy(const std::string& name, const std::string& bytes, const std::string& original);
  /// Returns whether the path leads to the file.
  bool store_unless_reachable(const CodeFile& file, const std::string& path);

  Output& output_;
  std::string name_;
  Descriptor file_;
  uint64_t generation_ = 0;  ///< How often the file has been written anew.
  uint64_t size_bytes_ = 0, compacted_bytes_ = 0;
  std::map<uint32_t, Logged> logged_;  ///< By pid. Empty unless the recording gives up events.
  std::set<std::string> checked_;
  /// The files that their paths still led to at the last look.
  std::vector<std::pair<std::weak_ptr<CodeFile>, std::string>> reachable_;
  /// Those processes, each with the earliest time at which it can have written its map.
  std::map<uint32_t, std::chrono::system_clock::time_point> jit_processes_;
  std::chrono::system_clock::time_point opened_ = std::chrono::system_clock::now();
};

}  // namespace weft::capture
