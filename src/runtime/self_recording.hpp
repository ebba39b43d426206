#pragma once

namespace weft::runtime {

/// If the environment names a trace and no recorder, replaces the process with `weft record` of the same
/// command, and so returns only if it does not or that fails.
void restart_under_recorder(char** arguments);

}  // namespace weft::runtime
