#include "itrace/x86/path_profile.hpp"

#include <algorithm>

#include "itrace/x86/assembler.hpp"

namespace weft::itrace::x86 {
namespace {

constexpr uint64_t hot_entries = 24;
constexpr uint32_t least_lead = 3;
/// Bounds how long the vote takes to follow a change in the program's behaviour.
constexpr uint32_t greatest_lead = 64;

}  // namespace

std::vector<uint64_t> PathProfile::sample(std::span<const uint32_t> words, const replay::LogWriter& log) {
  std::vector<uint64_t> newly_hot;
  const replay::Block* previous = nullptr;
  for (size_t left = sampled_runs_, next = 0; left != 0 && next < words.size(); --left) {
    const replay::RunId run = *static_cast<const volatile uint32_t*>(&words[next]);
    if (run - 1 >= log.effects().size() - 1) {
      next += counter_record_words;
      continue;
    }
    next += 1 + 2 * size_t{log.words_of(run).words};
    const uint64_t fragment = log.effects()[run].address;
    if (++entries_[fragment] == hot_entries) newly_hot.push_back(fragment);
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
