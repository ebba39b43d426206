#pragma once

// The samples of the CPU and of page faults, which both the perf source and the BPF source take.

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

constexpr uint64_t faults_per_sample = 64;

constexpr uint64_t sample_period_ns(uint32_t hz) { return 1'000'000'000 / hz; }
/// Throws Error if the kernel allows fewer.
void check_sample_rate(uint32_t hz);

/// Their fields are the instruction's address, the period, and whether that address is in the kernel.
ctf_writer::EventLayout clock_sample_layout();
ctf_writer::EventLayout page_fault_layout();

}  // namespace weft::capture
