#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/proc.hpp"
#include "capture/guardian.hpp"

namespace weft::capture {

/// A small process, named weft-probes, that undoes what probes have changed outside the recorder. It acts
/// when this object is destroyed or the recorder is killed. The methods add to its list, which is in shared
/// memory.
class ProbeCleanup {
 public:
  static constexpr size_t max_events = 4096;

  /// `tracefs` is a descriptor of that folder, and `group` holds the probes' events. Throws Error.
  ProbeCleanup(int tracefs, const std::string& group);
  ProbeCleanup(const ProbeCleanup&) = delete;
  /// Waits until the process has finished.
  ~ProbeCleanup();

  /// The next event, "p0", "p1" and so on, is to be removed from uprobe_events or else from kprobe_events.
  void add_event(bool is_uprobe);

  /// A process that a probe may stop, and that is then to be continued; 0 for none.
  void set_held_process(pid_t pid);

  /// `bit` is to be cleared at `address`, provided that the process still has the same file in `mapping`.
  void add_semaphore(uint32_t pid, const MapsEntry& mapping, uint64_t address, uint8_t bit);
  void forget_semaphores(uint32_t pid);

 private:
  struct List;
  static void run(const List& list, int tracefs, const char* group);

  List* list_;
  std::optional<Guardian> guardian_;
};

/// Adds a line to uprobe_events or kprobe_events. On failure errno says why.
bool append_probe_command(int tracefs, const char* file, std::string_view command);

}  // namespace weft::capture
