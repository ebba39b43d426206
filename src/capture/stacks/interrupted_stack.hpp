#pragma once

// perf copies only the stack that a thread is on. If that is an alternate signal stack, the handler's callers
// are on another. That one does not change until the handler returns, so until then it can be read from
// outside.

#include <cstdint>
#include <span>
#include <vector>

namespace weft::capture {

struct InterruptedStack {
  uint64_t address = 0;
  std::vector<std::byte> bytes;
};

/// `frame` is a copy of the thread's stack from `frame_address` on, where the kernel has saved its registers
/// for a signal. The result has no bytes unless that signal changed stacks, and the thread is still handling
/// it.
InterruptedStack read_interrupted_stack(uint32_t tid, uint64_t frame_address,
                                        std::span<const std::byte> frame, size_t max_bytes);

}  // namespace weft::capture
