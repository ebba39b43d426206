#include "itrace/x86/path_profile.hpp"

#include <algorithm>

#include "itrace/x86/log_records.hpp"

namespace weft::itrace::x86 {
namespace {

/// Translating a fragment again takes as long as it saves in some thousands of entries.
constexpr uint64_t hot_entries = 4096;
/// It takes so many samples to learn a fragment's usual path.
constexpr uint64_t least_hot_samples = 8;
constexpr uint32_t least_lead = 3;
/// Bounds how long the vote takes to follow a change in the program's behaviour.
constexpr uint32_t greatest_lead = 64;

}  // namespace

std::vector<uint64_t> PathProfile::sample(std::span<const uint32_t> words, const replay::LogWriter& log) {
  std::vector<uint64_t> newly_hot;
  const replay::Block* previous = nullptr;
  const uint64_t weight =
      std::clamp<uint64_t>(words.size() / sampled_runs_, 1, hot_entries / least_hot_samples);
  for (size_t left = sampled_runs_, next = 0; left != 0 && next < words.size(); --left) {
    const auto [run, size] = first_record(words.subspan(next), log);
    next += size;
    if (run == replay::empty_run) continue;
    const uint64_t fragment = log.effects()[run].address;
    uint64_t& entries = entries_[fragment];
    if (entries < hot_entries && entries + weight >= hot_entries) newly_hot.push_back(fragment);
    entries += weight;
    for (const replay::BlockId id : log.code().blocks_of(run)) {
      const replay::Block& block = log.code().blocks[id];
      if (previous != nullptr) vote(previous->end(), block.address);
      previous = &block;
    }
  }
  sampled_runs_ = newly_hot.empty() ? std::max(sampled_runs_ / 2, fewest_sampled_runs)
                                    : std::min(sampled_runs_ * 2, most_sampled_runs);
  return newly_hot;
}

void PathProfile::vote(uint64_t block_end, uint64_t address) {
  Successor& successor = successors_[block_end];
  if (successor.lead == 0) successor.address = address;
  successor.lead =
      successor.address == address ? std::min(successor.lead + 1, greatest_lead) : successor.lead - 1;
}

bool PathProfile::is_hot(uint64_t fragment) const {
  const auto found = entries_.find(fragment);
  return found != entries_.end() && found->second >= hot_entries;
}

std::optional<uint64_t> PathProfile::usual_successor(uint64_t block_end) const {
  const auto found = successors_.find(block_end);
  if (found == successors_.end() || found->second.lead < least_lead) return std::nullopt;
  return found->second.address;
}

}  // namespace weft::itrace::x86
