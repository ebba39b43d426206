#pragma once

#include <functional>

#include "itrace/checkpoints.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace::x86 {

/// What one fragment of translated code will execute: a path with one entry, that follows direct jumps and
/// calls, the returns from those calls, and forward branches that are not taken.
struct FragmentPlan {
  struct Step {
    Instruction instruction;
    replay::RunId run;  ///< The path up to the end of its block.
    /// Where the path goes on, or for the last step where it leaves to. 0 if that is found by a lookup.
    uint64_t next;
    Arrival arrival;
  };

  std::vector<Step> steps;  ///< Empty if the first instruction has to be single-stepped.
  /// Whether it must check, each time, that the code is still the same. It is then a single block.
  bool is_volatile = false;
  std::vector<uint64_t> open_calls;  ///< The return addresses of the calls that it leaves unfinished.
};

FragmentPlan plan_fragment(uint64_t address, AddressSpace& space, Checkpoints& checkpoints,
                           replay::LogWriter& log, const std::function<bool(uint64_t)>& is_translated);

}  // namespace weft::itrace::x86
