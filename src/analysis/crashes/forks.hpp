#pragma once

// Finds the system call that made a process. The log does not say, but the child begins at the instruction
// after it, and the kernel gives out process ids in order.

#include <optional>

#include "replay/log.hpp"

namespace weft::analysis::crashes {

struct Fork {
  const TracedCall* call = nullptr;
  uint64_t index = 0;  ///< Of the system call's instruction.
};

/// Null unless the call is a whole thread, from its start.
const replay::Block* first_block_of(replay::Log& log, const TracedCall& call);

/// `child` is a process's first thread. Empty unless the log has its fork, and leaves no doubt which that is.
std::optional<Fork> find_fork(replay::Log& log, const TracedCall& child);

}  // namespace weft::analysis::crashes
