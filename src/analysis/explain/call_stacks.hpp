#pragma once

// Copies stacks out of a StackTable, so that an Explanation can outlive it.

#include "analysis/stack_table.hpp"

namespace weft::analysis {

/// The frame that is given as a stack's place: own_frame(), unless that is a function of libc or the like.
/// Tail calls can leave a stack with nothing else, and such a function says nothing of where the program was.
const Frame* place_frame(std::span<const Frame> frames);

StackFrame copy_frame(const Frame& frame);

/// Fills in Explanation::stacks.
void copy_stacks(Explanation& explanation, StackTable& stacks);

}  // namespace weft::analysis
