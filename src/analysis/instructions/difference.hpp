#pragma once

#include <array>

#include "analysis/instructions/code_place.hpp"
#include "analysis/instructions/profile.hpp"

namespace weft::analysis {

struct CallInLog {
  replay::Log* log;
  const TracedCall* call;
};

/// How two calls differ. Places are compared by function and offset, so load addresses do not matter.
struct CallDifference {
  struct Function {
    std::string name;
    std::string module;
    std::array<InstructionProfile::Counts, 2> counts;

    int64_t change() const { return static_cast<int64_t>(counts[1].self - counts[0].self); }
  };

  uint64_t common_instructions = 0;
  std::optional<CodePlace> last_common;  ///< As the first call has it.
  /// Where each went instead; nothing for one that had ended.
  std::array<std::optional<CodePlace>, 2> next;
  /// Whether each took the branch at `last_common`, if that is one.
  std::array<bool, 2> has_branched{};
  /// Those whose own instructions or calls differ, by the size of the change.
  std::vector<Function> functions;

  bool are_paths_same() const { return !next[0] && !next[1]; }
};

CallDifference compare_calls(const std::array<CallInLog, 2>& calls);

}  // namespace weft::analysis
