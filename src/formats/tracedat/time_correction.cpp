#include "formats/tracedat/time_correction.hpp"

#include <algorithm>

#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

}  // namespace

void TimeCorrection::read_time_shift(Cursor option) {
  option.skip(sizeof(uint64_t));  // The host's trace id.
  const bool interpolates = (option.u32() & 1) != 0;
  const uint32_t cpu_count = option.u32();
  if (cpu_count > max_cpus) option.fail("has a time shift for too many CPUs");
  std::vector<std::vector<Sample>> samples_by_cpu(cpu_count);
  for (std::vector<Sample>& samples : samples_by_cpu) {
    const uint32_t count = option.u32();
    if (count > option.left() / (3 * sizeof(uint64_t))) option.fail("has fewer time samples than it claims");
    samples.resize(count);
    for (Sample& sample : samples) sample.time = static_cast<int64_t>(option.u64());
    for (Sample& sample : samples) sample.offset = static_cast<int64_t>(option.u64());
    for (Sample& sample : samples) sample.scaling = option.u64();
  }
  // The manual does not mention these, and early files lack them.
  const bool has_fractions = option.left() > 0;
  for (std::vector<Sample>& samples : samples_by_cpu) {
    for (Sample& sample : samples) sample.fraction_bits = has_fractions ? option.u64() & 63 : 0;
    std::ranges::sort(samples, {}, &Sample::time);
    samples.erase(std::ranges::unique(samples, {}, &Sample::time).begin(), samples.end());
  }
  samples_by_cpu_ = std::move(samples_by_cpu);
  interpolates_ = interpolates;
}

void TimeCorrection::read_tsc_to_nanoseconds(Cursor option) {
  const uint32_t multiplier = option.u32();
  const uint32_t shift = option.u32();
  if (shift > 63) option.fail("has a TSC scale that makes no sense");
  // An offset follows, which libtracecmd does not apply.
  multiplier_ = multiplier;
  shift_ = shift;
}

uint64_t TimeCorrection::shift_to_host(uint64_t time, const std::vector<Sample>& samples) const {
  if (samples.size() < 2) return samples.empty() ? time : time + samples[0].offset;
  const auto after = std::ranges::upper_bound(samples.begin() + 1, samples.end() - 1,
                                              static_cast<int64_t>(time), {}, &Sample::time);
  const Sample& before = after[-1];
  uint64_t offset = before.offset;
  if (interpolates_) {
    const Wide span = Wide{after->time} - before.time;
    const auto elapsed = static_cast<int64_t>(time - before.time);
    const auto drift = static_cast<int64_t>(static_cast<uint64_t>(after->offset) - before.offset);
    offset += static_cast<uint64_t>((Wide{elapsed} * drift + span / 2) / span);
  }
  return static_cast<uint64_t>(UnsignedWide{time} * before.scaling >> before.fraction_bits) + offset;
}

int64_t TimeCorrection::apply(uint64_t time, std::optional<uint32_t> shifted_cpu) const {
  if (shifted_cpu && *shifted_cpu < samples_by_cpu_.size())
    time = shift_to_host(time, samples_by_cpu_[*shifted_cpu]);
  if (multiplier_ != 0) time = static_cast<uint64_t>(UnsignedWide{time} * multiplier_ >> shift_);
  return static_cast<int64_t>(time + offset_ns_);
}

}  // namespace weft::tracedat
