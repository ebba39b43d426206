#pragma once

#include <algorithm>
#include <cstdint>

namespace weft::capture {

constexpr uint64_t hour_ns = 3'600'000'000'000;

/// A token bucket. It starts full, can be overdrawn, and fills evenly from empty to full in a given time.
class Allowance {
 public:
  explicit Allowance(uint64_t capacity, uint64_t filling_ns = hour_ns)
      : capacity_(static_cast<double>(capacity)), filling_ns_(static_cast<double>(filling_ns)) {}

  /// 1 if it is full, and 0 or less if it is spent.
  double share_left(uint64_t now_ns) {
    if (now_ns > filled_ns_) {
      share_ = std::min(1.0, share_ + static_cast<double>(now_ns - filled_ns_) / filling_ns_);
      filled_ns_ = now_ns;
    }
    return share_;
  }
  bool has_some(uint64_t now_ns) { return share_left(now_ns) > 0; }
  void spend(uint64_t amount) { share_ -= static_cast<double>(amount) / capacity_; }

 private:
  double capacity_;
  double filling_ns_;
  double share_ = 1;
  uint64_t filled_ns_ = 0;
};

}  // namespace weft::capture
