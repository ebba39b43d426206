#pragma once

#include <optional>
#include <vector>

#include "formats/tracedat/input.hpp"

namespace weft::tracedat {

/// Turns the ring's timestamps into nanoseconds as libtracecmd does: from a guest's clock to its host's,
/// then from TSC cycles, then by a fixed offset.
class TimeCorrection {
 public:
  // Each of these reads the option of its name.
  void read_time_shift(Cursor option);
  void read_tsc_to_nanoseconds(Cursor option);
  void add_offset(uint64_t offset_ns) { offset_ns_ += offset_ns; }

  int64_t offset_ns() const { return static_cast<int64_t>(offset_ns_); }
  bool scales_ticks() const { return multiplier_ != 0; }
  bool is_only_offset() const { return multiplier_ == 0 && samples_by_cpu_.empty(); }

  /// `shifted_cpu` is the CPU, for the top instance; the host's measurements are not of the others' clocks.
  int64_t apply(uint64_t time, std::optional<uint32_t> shifted_cpu) const;

 private:
  /// One measurement of the guest's clock against the host's.
  struct Sample {
    int64_t time;
    int64_t offset;
    uint64_t scaling;
    uint64_t fraction_bits;
  };

  uint64_t shift_to_host(uint64_t time, const std::vector<Sample>& samples) const;

  std::vector<std::vector<Sample>> samples_by_cpu_;
  bool interpolates_ = false;
  uint32_t multiplier_ = 0;
  uint32_t shift_ = 0;
  uint64_t offset_ns_ = 0;
};

}  // namespace weft::tracedat
