#include "spans/durations.hpp"

#include <protozero/varint.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::spans {
namespace {

/// No recording counts more, and with this bound no sum or rank overflows.
constexpr uint64_t max_counted = uint64_t{1} << 52;

}  // namespace

Durations Durations::coarse() {
  Durations durations;
  durations.fine_bits_ = 4;
  durations.max_exact_ = 0;
  return durations;
}

size_t Durations::index_of(uint64_t ns) const {
  const unsigned shift = static_cast<unsigned>(std::bit_width(ns >> fine_bits_ | 1)) - 1;
  return (size_t{shift} << fine_bits_) + (ns >> shift);
}

int64_t Durations::start_of(size_t index) const {
  const size_t shift = std::max<size_t>(index >> fine_bits_, 1) - 1;
  return static_cast<int64_t>(std::min<uint64_t>((index - (shift << fine_bits_)) << shift, INT64_MAX));
}

void Durations::add(int64_t ns) {
  if (++count_ <= max_exact_) first_.push_back(ns);
  min_ns_ = std::min(min_ns_, ns);
  max_ns_ = std::max(max_ns_, ns);
  const size_t index = index_of(ns);
  if (index >= counts_.size()) counts_.resize(index + 1);
  ++counts_[index];
}

void Durations::add(const Durations& other) {
  if (other.count_ == 0 || count_ > max_counted) return;
  count_ += other.count_;
  min_ns_ = std::min(min_ns_, other.min_ns_);
  max_ns_ = std::max(max_ns_, other.max_ns_);
  counts_.resize(index_of(max_ns_) + 1);
  for (const Bucket& bucket : other.buckets()) counts_[index_of(bucket.from_ns)] += bucket.count;
}

std::string Durations::encode() const {
  std::string bytes;
  for (size_t index = 0, next_index = 0; index < counts_.size(); ++index) {
    if (counts_[index] == 0) continue;
    protozero::write_varint(std::back_inserter(bytes), index - next_index);
    protozero::write_varint(std::back_inserter(bytes), counts_[index]);
    next_index = index + 1;
  }
  return bytes;
}

std::optional<Durations> Durations::decode(std::string_view bytes, int64_t min_ns, int64_t max_ns) {
  Durations result;
  if (bytes.empty()) return result;
  if (min_ns < 0 || max_ns < min_ns) return std::nullopt;
  result.min_ns_ = min_ns;
  result.max_ns_ = max_ns;
  result.counts_.resize(result.index_of(max_ns) + 1);
  size_t index = 0;
  try {
    for (const char *at = bytes.data(), *const end = at + bytes.size(); at != end; ++index) {
      const uint64_t skipped = protozero::decode_varint(&at, end), count = protozero::decode_varint(&at, end);
      if (skipped >= result.counts_.size() - index || count == 0 || count > max_counted - result.count_ ||
          (index == 0 && skipped != result.index_of(min_ns)))
        return std::nullopt;
      index += skipped;
      result.count_ += result.counts_[index] = count;
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return index == result.counts_.size() ? std::optional(std::move(result)) : std::nullopt;
}

int64_t Durations::percentile_ns(double percent) const {
  if (count_ == 0) return 0;
  const uint64_t rank =
      std::clamp<uint64_t>(std::llround(std::ceil(percent * static_cast<double>(count_) / 100)), 1, count_);
  if (rank == count_) return max_ns_;
  if (first_.size() == count_) {
    std::vector<int64_t> all = first_;
    std::ranges::nth_element(all, all.begin() + static_cast<int64_t>(rank - 1));
    return all[rank - 1];
  }
  size_t index = 0;
  for (uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++index];
  return std::clamp(start_of(index) + (start_of(index + 1) - start_of(index)) / 2, min_ns_, max_ns_);
}

std::vector<Durations::Bucket> Durations::buckets() const {
  std::vector<Bucket> buckets;
  for (size_t index = index_of(min_ns()); index < counts_.size(); ++index) {
    if (counts_[index] != 0) buckets.push_back({start_of(index), start_of(index + 1), counts_[index]});
  }
  return buckets;
}

}  // namespace weft::spans
