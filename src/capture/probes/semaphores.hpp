#pragma once

// A USDT probe with a semaphore is skipped until a tracer raises that. The kernel does so, in the first
// writable mapping of the semaphore's page of the file. lld and mold let that page also end the segment
// before, which is made read-only after relocation. The kernel would raise the count in that copy, and later
// lower it in the real one. So in such a file the recorder sets a bit of the semaphore's upper byte, which no
// count reaches.

#include <map>
#include <set>

#include "capture/probes/definitions.hpp"
#include "capture/source.hpp"
#include "capture/stacks/code_file.hpp"
#include "symbols/binary.hpp"

namespace weft::capture {

class Semaphores {
 public:
  explicit Semaphores(ProbeDefinitions& definitions) : definitions_(definitions) {}
  Semaphores(const Semaphores&) = delete;
  /// Lowers them.
  ~Semaphores();

  /// The offset to give the kernel, unless this is to raise the one at `address`. The binary must outlive it.
  std::optional<uint64_t> add(const symbols::Binary& binary, uint64_t address);
  bool empty() const { return files_.empty(); }

  /// Has a launched process stop at its program's first instruction until update(), so that it misses
  /// nothing. `program` may be null.
  void hold_at_start(pid_t pid, const symbols::Binary* program);

  // What the recorded processes do.
  void see_running(uint32_t pid);
  void see_mapping(uint32_t pid, const Mapping& mapping, Output& output);
  void see_fork(uint32_t parent, uint32_t child);
  void see_end(uint32_t pid) {
    if (holders_.erase(pid) != 0) definitions_.cleanup().forget_semaphores(pid);
  }

  /// Raises those that have been mapped. False if one is about to be.
  bool update();

 private:
  struct File {
    const symbols::Binary* binary;
    std::string identity;
    uint64_t inode;
    std::set<uint64_t> addresses;
  };
  enum class Found : uint8_t { nothing, only_code, semaphores };

  Found write(uint32_t pid, bool is_raised);

  ProbeDefinitions& definitions_;
  std::map<const symbols::Binary*, File> files_;
  CodeFiles code_files_;
  uint8_t bit_ = 0;  ///< One that no other recorder had set, once there is one.
  std::set<uint32_t> holders_;
  std::map<uint32_t, int> tries_left_;  ///< Of the holders in which they are not raised yet.
  pid_t held_pid_ = 0;
  std::vector<Descriptor> start_events_;
};

}  // namespace weft::capture
