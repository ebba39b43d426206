#pragma once

// The chain of processes that made a command take as long as it did.
//
// It is found backwards from the command's end. Where a process was waiting for children, the path goes
// through the one that ended last, back to that child's start, and then on in the parent. So it follows a
// build from its link step to the last file that was compiled, and from there to whatever that one was
// started after.

#include "analysis/commands/process_tree.hpp"

namespace weft::analysis {

/// Reads the trace's switches, and fills in the times of the tree's processes.
Division divide_command(ProcessTree& tree, Reader& reader);

}  // namespace weft::analysis
