#pragma once

// Words for why a thread waited, from its system call and its stacks.

#include "analysis/explain/explanation.hpp"

namespace weft::analysis {

/// For a wake-up from an interrupt, what that was: timer, network, disk or just interrupt. Empty for any
/// other. A packet on the loopback device is delivered in a soft interrupt that its sender runs on the spot;
/// for that one, `wake` becomes the sender's.
std::string_view identify_interrupt(Wake& wake, StackTable& stacks);

/// As Part::cause, for a part that has its stack, system call and interrupt.
std::string_view cause_of_blocking(const Part& part, bool is_uninterruptible, int32_t waker_syscall,
                                   StackTable& stacks);

}  // namespace weft::analysis
