#pragma once

#include <functional>

#include "itrace/stop_points.hpp"
#include "itrace/x86/captures.hpp"
#include "itrace/x86/path_profile.hpp"

namespace weft::itrace::x86 {

/// The instructions of one fragment of translated code, a superblock. It has one entry, and follows direct
/// jumps, and forward branches that are not taken. Once the profile shows it to be hot, it follows each
/// branch's usual way, and calls and their returns too, and unrolls a short loop.
struct FragmentPlan {
  struct Step {
    Instruction instruction;
    replay::RunId run;  ///< The fragment's path, up to the end of this step's block.
    /// The address of the next step or, in the last step, of the exit's target. 0 if the target is indirect.
    uint64_t next;
    Transfer transfer;
    Captures captures;
    uint16_t words;  ///< How many the fragment has logged by the end of this step.
  };

  std::vector<Step> steps;  ///< Empty if the first instruction has to be single-stepped.
  /// Whether the fragment must check on every entry that the code has not changed. It is then a single block.
  bool is_mutable = false;
  bool starts_with_counter = false;  ///< Whether it logs the time before its first step.
  std::vector<uint64_t> open_calls;  ///< The return addresses of the calls that it leaves unfinished.
  replay::Block block;               ///< The one that is being planned.
};

/// Overwrites `plan`, whose memory it reuses.
void plan_fragment(FragmentPlan& plan, uint64_t address, AddressSpace& space, StopPoints& stop_points,
                   replay::LogWriter& log, Logging logging, const PathProfile& profile,
                   const std::function<bool(uint64_t)>& is_translated);

}  // namespace weft::itrace::x86
