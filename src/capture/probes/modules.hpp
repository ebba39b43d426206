#pragma once

#include <sys/types.h>

#include "symbols/binary.hpp"

namespace weft::capture {

/// The files in which probes are looked for. Failures throw Error.
class ProbeModules {
 public:
  /// A program that has yet to start, and the libraries that it will load.
  void add_program(const std::string& path);
  void add_process(pid_t pid);

  /// The program first.
  const std::vector<symbols::Binary*>& all() const { return searched_; }
  /// By its path, or by as much of the start of its name as makes whole words: "libc", "libc.so.6". A library
  /// that is not loaded is looked for where the loader would. Null if there is none.
  symbols::Binary* find(const std::string& name);
  /// Whether any of them can throw an exception or switch stacks.
  bool may_leave_frames() const;

 private:
  symbols::Binary* add(const std::string& readable, const std::string& name);

  std::vector<std::unique_ptr<symbols::Binary>> owned_;
  std::vector<symbols::Binary*> searched_;
};

}  // namespace weft::capture
