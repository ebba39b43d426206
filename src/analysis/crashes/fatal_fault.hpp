#pragma once

#include "analysis/crashes/history.hpp"

namespace weft::analysis::crashes {

/// The first thread that died of a signal, or that ended inside the handler of a fault. Null for none.
const TracedCall* find_crashed_call(replay::Log& log, int64_t begin_ns = INT64_MIN,
                                    int64_t end_ns = INT64_MAX);

struct FatalFault {
  Fault fault;
  Point point;  ///< Before the instruction that faulted.
};

/// The fault that the call did not get over. That is the first one, if its handler aborted, exited or raised
/// the signal again. Empty if the log is damaged there.
std::optional<FatalFault> find_fatal_fault(History& history, const TracedCall& call);

}  // namespace weft::analysis::crashes
