#pragma once

#include <cstdint>

namespace weft::capture {

/// Throws Error if a buffer of `bytes` for each CPU would take more than half of the machine's memory. The
/// kernel would try to allocate them, and set off its out-of-memory killer.
void check_kernel_buffers(uint64_t bytes, uint64_t cpu_count);

}  // namespace weft::capture
