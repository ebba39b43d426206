#pragma once

#include <sys/types.h>

#include "capture/tracefs/catalogue.hpp"

namespace weft::capture {

/// Our entries in the kernel's machine-wide lists of probes. An entry does nothing until a perf event is open
/// on it. They are removed when this goes, or by a small process that waits in case the recorder is killed.
class ProbeDefinitions {
 public:
  enum class Space : uint8_t { user, kernel };

  /// `tracefs` must outlive this. Throws Error.
  explicit ProbeDefinitions(const Tracefs& tracefs);
  ProbeDefinitions(const ProbeDefinitions&) = delete;
  ~ProbeDefinitions();

  /// Defines one event at all of `sites`, each a place and then the same kinds of argument, in the kernel's
  /// syntax. `what` is for messages. Throws Error.
  KernelEvent define(Space space, bool is_return, const std::vector<std::string>& sites,
                     const std::string& what);

 private:
  void remove_abandoned() const;

  const Tracefs& tracefs_;
  std::string group_;
  size_t count_ = 0;
  Descriptor lifeline_;  ///< The guardian reads from its other end what it will have to remove.
  pid_t guardian_ = -1;
};

}  // namespace weft::capture
