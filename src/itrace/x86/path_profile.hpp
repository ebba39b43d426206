#pragma once

#include <optional>

#include "itrace/address_map.hpp"
#include "replay/log_writer.hpp"

namespace weft::itrace::x86 {

/// Learns from samples of a thread's log which fragments are hot, and where their branches go. A fragment
/// that follows the usual path is left less often, and each exit costs a record in the log.
class PathProfile {
 public:
  /// Samples a full log, which the program may have overwritten. Returns the addresses of the fragments that
  /// have just become hot.
  std::vector<uint64_t> sample(std::span<const uint32_t> words, const replay::LogWriter& log);

  bool is_hot(uint64_t fragment) const;
  /// Where the thread usually goes from the block that ends just before `block_end`, if that is known.
  std::optional<uint64_t> usual_successor(uint64_t block_end) const;

 private:
  /// The sample is large while it finds hot fragments, and shrinks once it no longer does.
  static constexpr size_t most_sampled_runs = 4096, fewest_sampled_runs = 64;

  /// The leader of a majority vote.
  struct Successor {
    uint64_t address = 0;
    uint32_t lead = 0;
  };

  void vote(uint64_t block_end, uint64_t address);

  size_t sampled_runs_ = most_sampled_runs;
  AddressMap<uint64_t> entries_;  ///< Estimates, by the fragment's address.
  AddressMap<Successor> successors_;
};

}  // namespace weft::itrace::x86
