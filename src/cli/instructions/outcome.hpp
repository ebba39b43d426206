#pragma once

#include "capture/recording.hpp"
#include "itrace/tracer.hpp"

namespace weft::cli {

/// The closing lines of `weft itrace`: what was traced, what was not and why, and what to type next.
void print_outcome(const itrace::Tracer& tracer, const itrace::Options& options,
                   const capture::Recording& recording);

}  // namespace weft::cli
