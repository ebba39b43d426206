#include "model/mappings.hpp"

#include <algorithm>

namespace weft::model {

void Mappings::add(Mapping mapping) {
  Process& process = processes_[mapping.pid];
  process.add(std::move(mapping));
}

Mappings::Process* Mappings::of(uint64_t pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

void Mappings::Process::add(Mapping mapping) {
  const uint64_t end = mapping.end;
  change_times_ns_.insert(std::ranges::upper_bound(change_times_ns_, mapping.since_ns), mapping.since_ns);
  const auto key_of = [](const Range& range) { return std::pair(range.begin, range.end); };
  auto range = std::ranges::lower_bound(ranges_, std::pair(mapping.begin, end), {}, key_of);
  if (range == ranges_.end() || key_of(*range) != std::pair(mapping.begin, end)) {
    range = ranges_.insert(
        range, {mapping.begin, end, range == ranges_.begin() ? end : std::max(end, range[-1].furthest_end)});
    for (auto later = range + 1; later != ranges_.end() && later->furthest_end < end; ++later)
      later->furthest_end = end;
  }
  const auto place = std::ranges::upper_bound(range->history, mapping.since_ns, {}, &KnownMapping::since_ns);
  range->history.insert(place, {std::move(mapping)});
}

uint32_t Mappings::Process::changes_until(uint64_t time_ns) const {
  return static_cast<uint32_t>(std::ranges::upper_bound(change_times_ns_, time_ns) -
                               change_times_ns_.begin());
}

KnownMapping* Mappings::Process::find(uint64_t address, uint64_t time_ns) {
  KnownMapping* latest = nullptr;
  auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::begin);
  while (range != ranges_.begin() && range[-1].furthest_end > address) {
    --range;
    if (range->end <= address) continue;
    const auto after = std::ranges::upper_bound(range->history, time_ns, {}, &KnownMapping::since_ns);
    if (after != range->history.begin() && (latest == nullptr || after[-1].since_ns > latest->since_ns))
      latest = &after[-1];
  }
  return latest;
}

}  // namespace weft::model
