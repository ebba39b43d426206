#pragma once

#include <sys/types.h>

#include <string>

#include "base/descriptor.hpp"

namespace weft::cli {

/// `weft report --follow` of a recording, in a process of its own, so that a slow terminal costs no events.
class LiveReport {
 public:
  /// Call it before the recording is set up, so that the new process inherits none of its descriptors and
  /// does not become the recorder's child.
  explicit LiveReport(const std::string& path);
  LiveReport(const LiveReport&) = delete;
  /// Waits until everything has been printed.
  ~LiveReport();

  /// Starts the report. The trace must exist by now.
  void begin() const;

 private:
  Descriptor channel_;
};

}  // namespace weft::cli
