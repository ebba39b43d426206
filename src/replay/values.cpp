#include "replay/values.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace weft::replay {
namespace {

/// A byte of changes stands for this many words.
constexpr size_t group_words = 4;
/// The most that are packed at once.
constexpr size_t vector_words = 8;

constexpr size_t groups_of(size_t words) { return (words + group_words - 1) / group_words; }

uint32_t load_half(const void* words, size_t number) {
  uint32_t half = 0;
  std::memcpy(&half, static_cast<const uint8_t*>(words) + number * sizeof half, sizeof half);
  return half;
}

void store_half(void* words, size_t number, uint32_t half) {
  std::memcpy(static_cast<uint8_t*>(words) + number * sizeof half, &half, sizeof half);
}

#ifdef __x86_64__
/// Another CPU has just written the records.
constexpr size_t prefetched_halves = 512;

/// For each byte of changes, the numbers of its set bits, a byte each.
constexpr std::array<uint64_t, 256> changed_lanes = [] {
  std::array<uint64_t, 256> table{};
  for (unsigned changes = 0; changes < table.size(); ++changes) {
    for (unsigned rest = changes, place = 0; rest != 0; rest &= rest - 1, place += 8)
      table[changes] |= static_cast<uint64_t>(std::countr_zero(rest)) << place;
  }
  return table;
}();

/// Where the next changes and deltas go.
struct PackedEnds {
  uint8_t* change;
  uint8_t* delta;
};

[[gnu::target("avx2,popcnt")]] void pack_run_with_avx2(const uint32_t* words, int count, uint64_t* latest,
                                                       PackedEnds& ends) {
  for (; count > 0; count -= 4, words += 8, latest += 4) {
    const __m256i now =
        _mm256_maskload_epi64(reinterpret_cast<const long long*>(words),
                              _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), _mm256_setr_epi64x(0, 1, 2, 3)));
    const __m256i before = _mm256_loadu_si256(reinterpret_cast<__m256i*>(latest));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(latest), now);
    const unsigned changes = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(now, before))) ^ 0xff;
    const __m256i order =
        _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(static_cast<long long>(changed_lanes[changes])));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(ends.delta),
                        _mm256_permutevar8x32_epi32(_mm256_sub_epi32(now, before), order));
    *ends.change++ = static_cast<uint8_t>(changes);
    ends.delta += __builtin_popcount(changes) * sizeof(uint32_t);
  }
}

[[gnu::target("avx512f,bmi2,popcnt")]] void pack_run_with_avx512(const uint32_t* words, int count,
                                                                 uint64_t* latest, PackedEnds& ends) {
  uint8_t* change = std::exchange(ends.change, ends.change + groups_of(count));
  for (; count > 0; count -= 8, words += 16, latest += 8, change += 2) {
    __builtin_prefetch(words + prefetched_halves);
    const __m512i now =
        _mm512_maskz_loadu_epi64(static_cast<__mmask8>(_bzhi_u32(0xff, std::min(count, 8))), words);
    const __m512i before = _mm512_loadu_si512(latest);
    _mm512_storeu_si512(latest, now);
    const __mmask16 changes = _mm512_cmpneq_epi32_mask(now, before);
    _mm512_storeu_si512(ends.delta, _mm512_maskz_compress_epi32(changes, _mm512_sub_epi32(now, before)));
    std::memcpy(change, &changes, sizeof changes);
    ends.delta += __builtin_popcount(changes) * sizeof(uint32_t);
  }
}

template <auto pack_run>
size_t pack_records(std::span<const uint32_t>& records, std::span<const uint16_t> word_counts,
                    std::span<RunId> runs, LatestWords& latest, PathFrame& frame) {
  const uint32_t* next = records.data();
  const uint32_t* const end = next + records.size();
  const uint32_t* const stop = next + std::min(records.size(), ValuePacker::batch_halves);
  constexpr size_t most_halves = ValuePacker::batch_halves + 2 * (max_run_words + vector_words);
  const PackedEnds first = {frame.changes.make_room(most_halves),
                            frame.deltas.make_room(most_halves * sizeof(uint32_t))};
  PackedEnds ends = first;
  size_t count = 0;
  for (; next < stop && count != runs.size(); ++count) {
    __builtin_prefetch(next + prefetched_halves);
    const RunId run = *static_cast<const volatile RunId*>(next);
    if (run - 1 >= word_counts.size() - 1 || 2 * word_counts[run] >= end - next) break;
    runs[count] = run;
    const int words = word_counts[run];
    pack_run(next + 1, words, latest.of(run, words) + 1, ends);
    next += 1 + 2 * words;
  }
  frame.changes.grow(ends.change - first.change);
  frame.deltas.grow(ends.delta - first.delta);
  records = {next, end};
  return count;
}

// These two let the packing of a run be inlined.
[[gnu::target("avx2,popcnt"), gnu::flatten]] size_t pack_with_avx2(auto&... arguments) {
  return pack_records<pack_run_with_avx2>(arguments...);
}
[[gnu::target("avx512f,bmi2,popcnt"), gnu::flatten]] size_t pack_with_avx512(auto&... arguments) {
  return pack_records<pack_run_with_avx512>(arguments...);
}
#endif

}  // namespace

void LatestWords::add(RunId run, size_t count) {
  if (run >= places_.size()) places_.resize(2 * size_t{run} + 1);
  // Word 1 starts a cache line.
  const size_t place = words_.size() * vector_words + vector_words - 1;
  places_[run] = static_cast<uint32_t>(place);
  runs_.push_back(run);
  words_.resize(words_.size() + 1 + (count + vector_words - 1) / vector_words);
}

void LatestWords::clear() {
  for (const RunId run : runs_) places_[run] = 0;
  runs_.clear();
  words_.clear();
}

void ValuePacker::add(RunId run, const void* words, size_t count, PathFrame& frame) {
  uint64_t* const latest = latest_.of(run, count) + 1;
  uint8_t* const deltas = frame.deltas.make_room(count * sizeof(uint64_t));
  size_t delta_count = 0;
  for (size_t first = 0; first < 2 * count; first += 2 * group_words) {
    unsigned changes = 0;
    for (size_t number = first; number < std::min(first + 2 * group_words, 2 * count); ++number) {
      const uint32_t now = load_half(words, number);
      const uint32_t difference = now - load_half(latest, number);
      store_half(latest, number, now);
      store_half(deltas, delta_count, difference);
      delta_count += difference != 0 ? 1 : 0;
      changes |= (difference != 0 ? 1U : 0U) << (number - first);
    }
    frame.changes.append(static_cast<uint8_t>(changes));
  }
  frame.deltas.grow(delta_count * sizeof(uint32_t));
}

size_t ValuePacker::add_records([[maybe_unused]] std::span<const uint32_t>& records,
                                [[maybe_unused]] std::span<const uint16_t> word_counts,
                                [[maybe_unused]] std::span<RunId> runs, [[maybe_unused]] PathFrame& frame) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return pack_with_avx512(records, word_counts, runs, latest_, frame);
  if (__builtin_cpu_supports("avx2")) return pack_with_avx2(records, word_counts, runs, latest_, frame);
#endif
  return 0;
}

void ValueUnpacker::start(const PathFrame& frame) {
  latest_.clear();
  changes_ = frame.changes.view();
  deltas_ = frame.deltas.view();
}

const uint64_t* ValueUnpacker::next(RunId run, size_t count) {
  const size_t groups = groups_of(count);
  bool is_damaged = groups > changes_.size();
  uint64_t* const words = latest_.of(run, count);
  const size_t deltas_left = deltas_.size() / sizeof(uint32_t);
  size_t taken = 0;
  for (size_t group = 0; group < groups && !is_damaged; ++group) {
    uint64_t* const latest = words + 1 + group * group_words;
    for (unsigned rest = changes_[group]; rest != 0; rest &= rest - 1) {
      is_damaged = taken == deltas_left;
      if (is_damaged) break;
      const int number = std::countr_zero(rest);
      store_half(latest, number, load_half(latest, number) + load_half(deltas_.data(), taken++));
    }
  }
  // After damage, no later run that logs words gets any.
  changes_ = changes_.subspan(is_damaged ? changes_.size() : groups);
  deltas_ = deltas_.subspan(taken * sizeof(uint32_t));
  return is_damaged ? nullptr : words;
}

}  // namespace weft::replay
