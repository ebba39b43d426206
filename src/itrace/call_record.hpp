#pragma once

#include "base/clock.hpp"
#include "itrace/exit_rule.hpp"
#include "itrace/step_log.hpp"

namespace weft::itrace {

/// What belongs to a traced call itself, and so goes from thread to thread with a goroutine.
struct CallRecord {
  CallRecord(TracedCall begun, const ExitRule& rule, replay::LogWriter& writer, AddressSpace& space,
             uint64_t max_instructions)
      : description(std::move(begun)), exit_rule(rule), log(writer, space, description, max_instructions) {}

  void finish(TracedCall::End end) {
    description.end = end;
    description.end_ns = static_cast<int64_t>(monotonic_ns());
    log.writer().finish(end, description.end_ns);
    description.instructions = log.instructions();
  }

  TracedCall description;  ///< Its `tid` is that of the latest thread.
  ExitRule exit_rule;
  StepLog log;
};

}  // namespace weft::itrace
