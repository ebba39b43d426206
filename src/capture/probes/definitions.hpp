#pragma once

#include "capture/probes/cleanup.hpp"
#include "capture/tracefs/available_events.hpp"

namespace weft::capture {

/// The kernel's return probe for user code is not among them, as it can kill the program.
enum class ProbeType : uint8_t { uprobe, kprobe, kretprobe };

/// By our descriptor of the file, which is right for a path with spaces, in another mount namespace, or
/// deleted.
std::string uprobe_place(int descriptor, uint64_t offset);

/// Our entries in the kernel's machine-wide lists of probes. An entry does nothing until a perf event is open
/// on it. They are removed when this goes, or by a small process that waits in case the recorder is killed.
class ProbeDefinitions {
 public:
  struct Probe {
    std::string text;  ///< A place and then its arguments, in the kernel's syntax.
    std::string what;  ///< For messages.
  };

  /// `tracefs` must outlive this. Throws Error.
  explicit ProbeDefinitions(const Tracefs& tracefs);

  /// Defines one event for all of `probes`, whose arguments must have the same names and types. Throws Error.
  KernelEvent define(ProbeType type, const std::vector<Probe>& probes);

  ProbeCleanup& cleanup() { return cleanup_; }

 private:
  void remove_abandoned() const;

  const Tracefs& tracefs_;
  std::string group_;
  size_t count_ = 0;
  ProbeCleanup cleanup_;
};

}  // namespace weft::capture
