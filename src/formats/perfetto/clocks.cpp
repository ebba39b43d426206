#include "formats/perfetto/clocks.hpp"

#include <algorithm>

#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {
namespace {

struct ClockReading {
  uint32_t clock = 0;
  uint64_t value = 0, unit_ns = 1;
  bool is_incremental = false;
};

bool is_of_sequence(uint32_t clock) { return clock >= 64 && clock < 128; }

std::vector<ClockReading> readings_of(std::string_view snapshot) {
  constexpr size_t max_clocks = 32;
  std::vector<ClockReading> readings;
  for (const WireField& clock : Message(snapshot)) {
    if (clock.number != 1 || readings.size() == max_clocks) continue;
    ClockReading& reading = readings.emplace_back();
    for (const WireField& field : Message(clock.bytes)) {
      if (field.number == 1) reading.clock = static_cast<uint32_t>(field.value);
      if (field.number == 2) reading.value = field.value;
      if (field.number == 3) reading.is_incremental = field.value != 0;
      if (field.number == 4 && field.value != 0) reading.unit_ns = field.value;
    }
  }
  return readings;
}

}  // namespace

void Clocks::add_snapshot(std::string_view snapshot) {
  constexpr size_t max_snapshots = size_t{1} << 15;
  if (trace_clock_ == no_clock) trace_clock_ = static_cast<uint32_t>(find_field(snapshot, 2).value);
  std::map<uint32_t, uint64_t> shared;
  for (const ClockReading& reading : readings_of(snapshot)) {
    if (!is_of_sequence(reading.clock)) shared[reading.clock] = reading.value * reading.unit_ns;
  }
  if (shared.size() > 1 && snapshots_.size() < max_snapshots) snapshots_.push_back(std::move(shared));
}

void Clocks::relate() {
  if (trace_clock_ == no_clock) {
    const auto has_boot = [](const auto& snapshot) { return snapshot.contains(boot_clock); };
    trace_clock_ = snapshots_.empty() || std::ranges::any_of(snapshots_, has_boot)
                       ? boot_clock
                       : snapshots_.front().begin()->first;
  }
  // Each round relates the clocks that are one more snapshot away from the trace's.
  constexpr int max_rounds = 4;
  for (int round = 0; round < max_rounds; ++round) {
    std::map<uint32_t, std::vector<Offset>> found;
    const auto is_known = [&](const auto& reading) {
      return reading.first == trace_clock_ || offsets_.contains(reading.first);
    };
    for (const auto& snapshot : snapshots_) {
      const auto known = std::ranges::find_if(snapshot, is_known);
      if (known == snapshot.end()) continue;
      const auto time_ns = static_cast<uint64_t>(convert(known->first, known->second).value_or(0));
      for (const auto& reading : snapshot) {
        if (!is_known(reading)) found[reading.first].push_back({reading.second, time_ns - reading.second});
      }
    }
    for (auto& [clock, offsets] : found) std::ranges::sort(offsets, {}, &Offset::reading_ns);
    offsets_.merge(found);
  }
  snapshots_ = {};
}

std::optional<int64_t> Clocks::convert_other(uint32_t clock, uint64_t reading_ns) const {
  const auto known = offsets_.find(clock);
  if (known == offsets_.end()) return {};
  const auto after = std::ranges::upper_bound(known->second, reading_ns, {}, &Offset::reading_ns);
  return static_cast<int64_t>(reading_ns + (after == known->second.begin() ? after : after - 1)->added_ns);
}

Clock Clocks::describe() const {
  return {.base = trace_clock_ == boot_clock        ? "boot"
                  : trace_clock_ == monotonic_clock ? "monotonic"
                  : trace_clock_ == raw_clock       ? "monotonic_raw"
                  : trace_clock_ == realtime_clock  ? "realtime"
                                                    : "perfetto_" + std::to_string(trace_clock_),
          .counts_from_epoch = trace_clock_ == realtime_clock};
}

void SequenceClocks::add_snapshot(std::string_view snapshot, const Clocks& shared) {
  const std::vector<ClockReading> readings = readings_of(snapshot);
  std::optional<int64_t> time_ns;
  for (const ClockReading& reading : readings) {
    if (!time_ns && !is_of_sequence(reading.clock))
      time_ns = shared.convert(reading.clock, reading.value * reading.unit_ns);
  }
  for (const auto& [clock, value, unit_ns, is_incremental] : readings) {
    if (!is_of_sequence(clock)) continue;
    OwnClock& own = own_[clock] = {value, unit_ns, is_incremental};
    if (time_ns) own.added_ns = static_cast<uint64_t>(*time_ns) - value * unit_ns;
  }
}

std::optional<int64_t> SequenceClocks::convert(uint32_t clock, uint64_t reading, const Clocks& shared) {
  if (!is_of_sequence(clock)) return shared.convert(clock, reading);
  const auto known = own_.find(clock);
  if (known == own_.end()) return {};
  OwnClock& own = known->second;
  own.latest = reading + (own.is_incremental ? own.latest : 0);
  if (!own.added_ns) return {};
  return static_cast<int64_t>(own.latest * own.unit_ns + *own.added_ns);
}

}  // namespace weft::perfetto
