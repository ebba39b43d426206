#pragma once

#include <sys/types.h>

#include <map>

#include "symbols/binary.hpp"

namespace weft::capture {

/// The files in which probes are looked for. Failures throw Error.
class ProbeModules {
 public:
  /// A program that has yet to start, and the libraries that it will load.
  void add_program(const std::string& path);
  void add_process(pid_t pid);
  /// For each program that the processes run: that, and then the libraries that any of its processes has
  /// loaded.
  const std::vector<std::vector<symbols::Binary*>>& running_programs() const { return running_programs_; }

  /// In the order in which the loader looks for a symbol, the program first.
  const std::vector<symbols::Binary*>& all() const { return searched_; }
  /// Finds a file by its path, or by a prefix of its name that ends at a dot or dash: "libc", "libc.so.6". A
  /// library that is not loaded is looked for where the loader would look. Null if there is none.
  symbols::Binary* find(const std::string& name);

 private:
  symbols::Binary* add(const std::string& readable, const std::string& name);

  std::map<std::pair<dev_t, ino_t>, std::unique_ptr<symbols::Binary>> owned_;
  /// The program whose loader is asked where other libraries are.
  std::string program_with_loader_ = "/proc/self/exe";
  std::vector<symbols::Binary*> searched_;
  std::vector<std::vector<symbols::Binary*>> running_programs_;
};

}  // namespace weft::capture
