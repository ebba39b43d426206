#pragma once

#include "base/clock.hpp"
#include "itrace/call_end_detector.hpp"
#include "itrace/step_log.hpp"

namespace weft::itrace {

/// The state of a traced call that does not depend on its thread. It moves from thread to thread with a
/// goroutine.
struct CallRecord {
  CallRecord(TracedCall begun, const CallEndDetector& detector, replay::LogWriter& writer,
             AddressSpace& space, const Options& options)
      : description(std::move(begun)), end_detector(detector), log(writer, space, description, options) {}

  void finish(TracedCall::End end) {
    description.end = end;
    description.end_ns = static_cast<int64_t>(monotonic_ns());
    log.writer().finish(end, description.end_ns);
    description.instructions = log.instructions();
    description.net_ns = static_cast<int64_t>(log.writer().net_ns());
  }

  TracedCall description;  ///< Its `tid` is that of the latest thread.
  CallEndDetector end_detector;
  StepLog log;
  uint64_t parked_ns = 0;  ///< When its goroutine last left a thread.
};

}  // namespace weft::itrace
