#pragma once

namespace weft::runtime {

/// If WEFT_OUTPUT is set and there is no recorder, replaces the process with `weft record` of the same
/// command. Otherwise, or if that fails, it returns.
void restart_under_recorder(char** arguments);

}  // namespace weft::runtime
