#pragma once

#include <algorithm>

#include "formats/perfdata/records.hpp"

namespace weft::perfdata {

/// Works out when events were lost, from the records in the order stored. A record of a loss has only the
/// time at which it ended.
class LossFinder {
 public:
  void see_event(const Origin& origin);
  /// perf has emptied every CPU's buffer once more.
  void see_round();
  /// PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES. Returns false if it is too short.
  bool see_loss(const RawRecord& record, const Origin& origin, Machine machine);
  /// Some records here cannot be read.
  void see_damage();

  /// If the records ended here, they would be whole until then.
  int64_t whole_until_ns() const { return std::max(whole_until_ns_, quietest_cpu_ns()); }
  /// When the last CPU's records begin.
  int64_t latest_start_ns() const;
  /// By their end.
  std::vector<Loss> finish() &&;

 private:
  struct Times {
    int64_t first_ns = INT64_MAX, last_ns = 0;
  };

  /// The earliest of the CPUs' last events; 0 if there is none.
  int64_t quietest_cpu_ns() const;
  void add(Loss loss);
  void end_damage();

  std::vector<Loss> losses_;
  std::vector<Times> by_cpu_;
  int64_t earliest_ns_ = INT64_MAX, latest_ns_ = 0;
  int64_t round_ns_ = 0, whole_until_ns_ = 0;
  std::optional<int64_t> damaged_since_ns_;
  unsigned rounds_since_damage_ = 0;
  uint64_t announced_count_ = 0, final_count_ = 0;
};

}  // namespace weft::perfdata
