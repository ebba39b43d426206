#pragma once

#include <memory>

#include "capture/plan.hpp"
#include "capture/source.hpp"
#include "capture/stacks/kernel_stacks.hpp"

namespace weft::capture {

/// Records what --explain needs through the BPF programs in programs/: every switch and wake-up, the stacks
/// of long waits and of a sample of short ones, and samples of the CPU and of page faults. Throws BpfRefusal
/// if this kernel or user cannot have them.
std::unique_ptr<Source> open_bpf_source(const BpfPlan& plan,
                                        const std::shared_ptr<KernelStacks>& kernel_stacks);

}  // namespace weft::capture
