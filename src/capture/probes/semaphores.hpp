#pragma once

// A program skips a USDT probe that has a semaphore until a tracer raises it. Normally the kernel does that,
// in the first writable mapping of the semaphore's page of the file. With lld and mold that page is mapped
// twice: it also ends the RELRO segment, which is writable until relocation. The kernel would raise the count
// in that copy, and later lower it in the real one. So for such a file the recorder itself sets a bit in the
// semaphore's upper byte, which no real count reaches.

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

  /// Returns the semaphore's file offset if the kernel can raise it. Otherwise this object will raise it, and
  /// `binary` must outlive this object.
  std::optional<uint64_t> add(const symbols::Binary& binary, uint64_t address);
  bool empty() const { return files_.empty(); }

  /// Makes a launched process stop at its entry point until update() has raised the semaphores, so that no
  /// probe is missed. `program` may be null.
  void hold_at_start(pid_t pid, const symbols::Binary* program);

  // Notifications about the recorded processes.
  void see_running(uint32_t pid);
  void see_mapping(uint32_t pid, const Mapping& mapping, Output& output);
  void see_fork(uint32_t parent, uint32_t child);
  void see_end(uint32_t pid) {
    if (processes_.erase(pid) != 0) definitions_.cleanup().forget_semaphores(pid);
  }

  /// Raises the semaphores that have been mapped. False if a file's code is mapped but its data is not yet,
  /// in which case call it again soon.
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
  uint8_t bit_ = 0;  ///< Chosen on first use: a bit that no other recorder has set.
  std::set<uint32_t> processes_;
  std::map<uint32_t, int> tries_left_;  ///< For each process whose semaphores are not raised yet.
  pid_t held_pid_ = 0;
  uint64_t released_ns_ = 0;  ///< When it was last let go, on the kernel's clock.
  std::vector<Descriptor> start_events_;
};

}  // namespace weft::capture
