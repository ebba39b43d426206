#pragma once

#include "analysis/profiles/call_tree.hpp"
#include "replay/log.hpp"

namespace weft::analysis {

/// Exact counts of where the instructions of some calls went. In code without names, each address that is
/// called counts as a function.
struct InstructionProfile : Profile {
  struct BlockCounts {
    uint64_t executed = 0;
    uint64_t taken = 0;     ///< How often execution did not fall through to the next address.
    uint32_t function = 0;  ///< The function that it was last counted in.
  };

  std::vector<BlockCounts> blocks;  ///< As in the log's code.
};

/// Sees each call and return as the profile is made. The profile's `instructions` are then those run so far.
class CallObserver {
 public:
  virtual ~CallObserver() = default;
  /// `site` is the block that ran last, which says nothing for the outermost function.
  virtual void enter(const InstructionProfile& profile, uint32_t function, replay::BlockId site) = 0;
  virtual void leave(const InstructionProfile& profile) = 0;
  /// At each reading of the clock, which a traced call starts and ends with.
  virtual void pass_time(const InstructionProfile& /*profile*/, const TracedCall& /*call*/,
                         int64_t /*time_ns*/) {}
};

InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall> calls);
/// For any choice of the log's calls.
InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall* const> calls,
                                        CallObserver* observer);

/// "parse+0x1c", or without a symbol "libz.so.1+0x3f10".
std::string describe_place(std::string_view symbol, std::string_view module, uint64_t offset);

}  // namespace weft::analysis
