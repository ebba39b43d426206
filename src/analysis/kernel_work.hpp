#pragma once

// What a kernel stack shows that a CPU was doing, other than what its thread asked for.

#include <span>

#include <weft/stack.hpp>

namespace weft::analysis {

/// How many of a sample's innermost frames are those of an interrupt that hit its thread; 0 if it is in none.
/// A soft interrupt that a thread runs to deliver its own packet is not one.
size_t count_interrupt_frames(std::span<const Frame> kernel);

/// Whether the kernel is freeing or compacting memory before it can give the thread any.
bool is_in_reclaim(std::span<const Frame> kernel);

}  // namespace weft::analysis
