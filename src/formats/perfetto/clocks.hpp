#pragma once

// A packet's time can be of any clock. Snapshots, which read several at once, lead from it to the trace's.

#include <map>
#include <optional>
#include <vector>

#include <weft/schema.hpp>

namespace weft::perfetto {

enum ClockId : uint32_t {
  no_clock = 0,
  realtime_clock = 1,
  monotonic_clock = 3,
  raw_clock = 5,
  boot_clock = 6
};

/// The clocks that all sequences share.
class Clocks {
 public:
  /// Every ClockSnapshot is given before relate(), and that comes before the rest.
  void add_snapshot(std::string_view snapshot);
  void relate();

  /// Empty if no snapshot relates that clock to the trace's.
  std::optional<int64_t> convert(uint32_t clock, uint64_t reading_ns) const {
    if (clock == trace_clock_ || clock == no_clock || offsets_.empty())
      return static_cast<int64_t>(reading_ns);
    return convert_other(clock, reading_ns);
  }
  Clock describe() const;

 private:
  struct Offset {
    uint64_t reading_ns, added_ns;
  };

  std::optional<int64_t> convert_other(uint32_t clock, uint64_t reading_ns) const;

  uint32_t trace_clock_ = no_clock;
  std::vector<std::map<uint32_t, uint64_t>> snapshots_;
  std::map<uint32_t, std::vector<Offset>> offsets_;  ///< By clock, each in order.
};

/// The clocks of one sequence's own, whose readings can be in any unit, and each relative to the last.
class SequenceClocks {
 public:
  void add_snapshot(std::string_view snapshot, const Clocks& shared);
  /// For every timestamp of the sequence, in order.
  std::optional<int64_t> convert(uint32_t clock, uint64_t reading, const Clocks& shared);

 private:
  struct OwnClock {
    uint64_t latest = 0, unit_ns = 1;
    bool is_incremental = false;
    std::optional<uint64_t> added_ns;
  };
  std::map<uint32_t, OwnClock> own_;
};

}  // namespace weft::perfetto
