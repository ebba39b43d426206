#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

namespace weft::capture {

/// Tells when the recorded threads keep a CPU busy. Samples then cost throughput, and otherwise mostly idle
/// time.
class SampleGovernor {
 public:
  void add_sample(uint32_t cpu, uint64_t period_ns) { sampled_ns_[cpu] += period_ns; }

  /// Takes in the samples since the last call.
  bool is_busy_at(uint64_t now_ns) {
    uint64_t most_ns = 0;
    for (auto& [cpu, ns] : sampled_ns_) most_ns = std::max(most_ns, std::exchange(ns, 0));
    const uint64_t passed_ns = now_ns - std::exchange(checked_ns_, now_ns);
    credit_ns_ = std::clamp(credit_ns_ + static_cast<int64_t>(passed_ns / calm_share - most_ns), int64_t{0},
                            most_credit_ns);
    if (credit_ns_ == 0 || credit_ns_ == most_credit_ns) is_busy_ = credit_ns_ == 0;
    return is_busy_;
  }

 private:
  /// They may run for one part in this many of the time, and in a burst for this much longer.
  static constexpr uint64_t calm_share = 3;
  static constexpr int64_t most_credit_ns = 50'000'000;

  std::map<uint32_t, uint64_t> sampled_ns_;
  uint64_t checked_ns_ = 0;
  int64_t credit_ns_ = most_credit_ns;
  bool is_busy_ = false;
};

}  // namespace weft::capture
