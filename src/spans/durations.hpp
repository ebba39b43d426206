#pragma once

#include <cstdint>
#include <vector>

namespace weft::spans {

/// The distribution of some lengths of time, in bounded memory.
class Durations {
 public:
  struct Bucket {
    int64_t from_ns;
    int64_t to_ns;  ///< Not included.
    uint64_t count;
  };

  void add(int64_t ns);

  uint64_t count() const { return count_; }
  int64_t total_ns() const { return total_ns_; }
  int64_t min_ns() const { return count_ == 0 ? 0 : min_ns_; }
  int64_t max_ns() const { return max_ns_; }
  /// By nearest rank. Exact for up to 10,000 durations, and within 0.4% beyond.
  int64_t percentile_ns(double percent) const;
  /// From the shortest to the longest, with the empty ones between. Each doubling of time has
  /// `buckets_per_doubling` of them: 1, 2, 4 and so on to 128.
  std::vector<Bucket> histogram(unsigned buckets_per_doubling) const;

 private:
  uint64_t count_ = 0;
  int64_t total_ns_ = 0;
  int64_t min_ns_ = INT64_MAX;
  int64_t max_ns_ = 0;
  std::vector<int64_t> first_;
  std::vector<uint64_t> counts_;
};

}  // namespace weft::spans
