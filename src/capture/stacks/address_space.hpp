#pragma once

#include <span>

#include "capture/stacks/code_file.hpp"

namespace weft::capture {

class JitRuntime;

/// The code that one process has mapped. The kernel announces no unmapping, so a mapping stays until another
/// takes its place.
class AddressSpace {
 public:
  /// What RuntimeFinder knows of the process.
  struct Runtime {
    std::shared_ptr<JitRuntime> reader;
    bool is_settled = false;
    bool has_new_files = true;
    unsigned tries = 0;
    uint64_t next_try_ns = 0;
  };

  Runtime& runtime() { return runtime_; }
  void add(Mapping mapping);
  /// Null if there is none. It is valid until the next add().
  Mapping* find(uint64_t address);
  /// By address.
  std::span<Mapping> mappings() { return mappings_; }
  /// What a child has after fork.
  AddressSpace copy_for_child(uint64_t time_ns) const;

 private:
  std::vector<Mapping> mappings_;  ///< By address.
  Runtime runtime_;
};

}  // namespace weft::capture
