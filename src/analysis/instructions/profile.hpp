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

  std::vector<BlockCounts> blocks;  ///< As in the log's code. Empty if it is timed.
  /// While it is made: the instructions so far or, if it is timed, the nanoseconds.
  uint64_t weight = 0;
  int64_t net_ns = 0;  ///< While a timed one is made: the time since the traced call began.
};

/// Sees each call and return as the profile is made. The profile's `instructions` are then those run so far.
class CallObserver {
 public:
  virtual ~CallObserver() = default;
  struct Entry {
    uint32_t function;
    uint32_t node;
    replay::BlockId site;  ///< The block that ran last, which says nothing for the outermost function.
    bool is_call;          ///< Otherwise the function had begun earlier.
  };

  virtual void enter(const InstructionProfile& profile, const Entry& entry) = 0;
  virtual void leave(const InstructionProfile& profile) = 0;
  /// At each reading of the clock, which a traced call starts and ends with. A timed profile gives only those
  /// two.
  virtual void pass_time(const InstructionProfile& /*profile*/, const TracedCall& /*call*/,
                         int64_t /*time_ns*/) {}
};

InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall> calls);
/// For any choice of the log's calls.
InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall* const> calls,
                                        CallObserver* observer);

/// The same by wall time, for calls that have times.
InstructionProfile profile_times(replay::Log& log, std::span<const TracedCall* const> calls,
                                 CallObserver* observer);

/// "parse+0x1c", or without a symbol "libz.so.1+0x3f10".
std::string describe_place(std::string_view symbol, std::string_view module, uint64_t offset);

}  // namespace weft::analysis
