#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

  Durations() = default;
  /// It takes an eighth of the memory, and its percentiles are within 3%.
  static Durations coarse();

  void add(int64_t ns);
  /// `other` must not be coarser.
  void add(const Durations& other);

  /// The counts as docs/trace-layout.md describes them, without the least and the greatest duration.
  std::string encode() const;
  /// Empty if the bytes are malformed.
  static std::optional<Durations> decode(std::string_view bytes, int64_t min_ns, int64_t max_ns);

  uint64_t count() const { return count_; }
  int64_t min_ns() const { return count_ == 0 ? 0 : min_ns_; }
  int64_t max_ns() const { return max_ns_; }
  /// By nearest rank. Exact for up to 10,000 durations that were added one by one, and otherwise within 0.4%.
  int64_t percentile_ns(double percent) const;
  /// Those that are not empty, shortest first. Each doubling of time has 128.
  std::vector<Bucket> buckets() const;

 private:
  size_t index_of(uint64_t ns) const;
  int64_t start_of(size_t index) const;

  unsigned fine_bits_ = 7;  ///< Each doubling is divided evenly among two to the power of this many counts.
  size_t max_exact_ = 10'000;
  uint64_t count_ = 0;
  int64_t min_ns_ = INT64_MAX;
  int64_t max_ns_ = 0;
  std::vector<int64_t> first_;
  std::vector<uint64_t> counts_;
};

}  // namespace weft::spans
