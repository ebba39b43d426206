#pragma once

#include <sys/types.h>

#include <string>

#include "base/descriptor.hpp"

namespace weft::cli {

/// `weft report --follow` of a recording, in a process of its own, so that a slow terminal costs no events.
class LiveReport {
 public:
  /// Comes before the recording is set up, so that the process has none of it and is not the recorder's
  /// child.
  explicit LiveReport(const std::string& path);
  LiveReport(const LiveReport&) = delete;
  /// Waits until everything has been printed.
  ~LiveReport();

  /// Says that the trace is in its place.
  void begin() const;

 private:
  Descriptor channel_;
};

}  // namespace weft::cli
