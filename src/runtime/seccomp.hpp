#pragma once

namespace weft::runtime {

/// Whether this thread has a seccomp filter that no recorder vouches for. That could kill the process for
/// starting the mapper's thread or writing a spill file.
bool has_unknown_filter();

}  // namespace weft::runtime
