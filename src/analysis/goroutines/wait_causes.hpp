#pragma once

#include <span>

#include <weft/explain.hpp>

namespace weft::analysis {

struct GoroutineWait {
  Cause cause = Cause::blocked;
  std::string_view channel_operation;  ///< As in Part.
};

/// What a goroutine waits for, by the functions of Go's library through which it has parked.
GoroutineWait wait_of_goroutine(std::span<const Frame> frames);

/// Whether a waker's stack is that of the goroutine which a context's timer starts.
bool is_context_timer(std::span<const Frame> frames);

}  // namespace weft::analysis
