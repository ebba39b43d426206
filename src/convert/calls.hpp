#pragma once

#include "analysis/instructions/profile.hpp"
#include "convert/writer.hpp"

namespace weft::convert {

/// The traced calls of one instruction trace that the selection keeps: by number, by thread, and by
/// overlapping the range of time.
struct ChosenCalls {
  std::unique_ptr<replay::Log> log;
  int64_t offset_ns = 0;  ///< To be added to the log's times.
  std::vector<const TracedCall*> calls;

  analysis::InstructionProfile profile(analysis::CallObserver* observer = nullptr) const {
    return analysis::profile_instructions(*log, calls, observer);
  }
};

/// One for each trace that has instructions.
std::vector<ChosenCalls> choose_calls(const Job& job);

/// Counts the chosen instructions as left out, for a format that has no place for them.
void omit_instructions(const Job& job);

}  // namespace weft::convert
