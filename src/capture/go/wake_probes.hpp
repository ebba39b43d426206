#pragma once

#include <future>

#include "capture/bpf/programs.hpp"
#include "capture/go/runtime.hpp"

namespace weft::capture {

/// The probes on one process's calls that wake a goroutine. They are perf's own, so each goes with its
/// descriptor, however the recorder ends. One that is hit too often is taken out for a while.
class WakeProbes {
 public:
  /// Throws Error if the kernel refuses them.
  WakeProbes(const BpfPrograms& programs, uint32_t pid, std::unique_ptr<symbols::ElfFile> file,
             const GoRuntime& runtime);
  WakeProbes(const WakeProbes&) = delete;

  /// Takes the process as the programs have it.
  void govern(const go_process& process, uint64_t now_ns);
  /// Starts to remove them all. Returns whether that is done.
  bool remove();

 private:
  struct Site {
    uint64_t offset;
    Descriptor event;
    /// The kernel waits for every CPU as it removes a probe, so another thread does that, and puts it back.
    std::future<Descriptor> change;
    uint64_t hit_count = 0;
    uint64_t spent_until_ns = 0;

    bool has_settled();
    void start_removal();
  };

  Descriptor insert(uint64_t offset) const;

  const BpfPrograms& programs_;
  uint32_t pid_;
  std::unique_ptr<symbols::ElfFile> file_;
  std::vector<Site> sites_;
};

}  // namespace weft::capture
