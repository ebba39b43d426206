#pragma once

#include "capture/probes/cleanup.hpp"
#include "capture/tracefs/available_events.hpp"

namespace weft::capture {

/// There is no uretprobe, because it changes the return address, which can kill the program.
enum class ProbeType : uint8_t { uprobe, kprobe, kretprobe };

/// A uprobe's location in the kernel's syntax. It names the file by descriptor, which works even if the path
/// has spaces, is in another mount namespace, or has been deleted.
std::string uprobe_place(int descriptor, uint64_t offset);

/// This recorder's entries in the machine-wide uprobe_events and kprobe_events. An entry does nothing until a
/// perf event is open on it. ProbeCleanup removes them.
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
