#include "replay/values.hpp"

#include <array>
#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace weft::replay {
namespace {

/// A byte of changes stands for this many words.
constexpr size_t group_words = 4;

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
/// For each byte of changes, the numbers of its set bits, a byte each.
constexpr std::array<uint64_t, 256> changed_lanes = [] {
  std::array<uint64_t, 256> table{};
  for (unsigned changes = 0; changes < table.size(); ++changes) {
    for (unsigned rest = changes, place = 0; rest != 0; rest &= rest - 1, place += 8)
      table[changes] |= static_cast<uint64_t>(std::countr_zero(rest)) << place;
  }
  return table;
}();

[[gnu::target("avx2,popcnt")]] size_t pack_with_vectors(std::span<const uint32_t>& records,
                                                        std::span<const uint16_t> word_counts,
                                                        std::span<RunId> runs, LatestWords& latest_words,
                                                        PathFrame& frame) {
  const uint32_t* next = records.data();
  const uint32_t* const end = next + records.size();
  const uint32_t* const stop = next + std::min(records.size(), ValuePacker::batch_halves);
  constexpr size_t most_halves = ValuePacker::batch_halves + 2 * (max_run_words + group_words);
  uint8_t* const first_change = frame.changes.make_room(most_halves);
  uint8_t* const first_delta = frame.deltas.make_room(most_halves * sizeof(uint32_t));
  uint8_t* change = first_change;
  uint8_t* delta = first_delta;
  size_t count = 0;
  for (; next < stop && count != runs.size(); ++count) {
    // Another CPU has just written the records.
    __builtin_prefetch(next + 256);
    const RunId run = *static_cast<const volatile RunId*>(next);
    if (run - 1 >= word_counts.size() - 1 || 2 * word_counts[run] >= end - next) break;
    runs[count] = run;
    const int words = word_counts[run];
    const auto* source = reinterpret_cast<const long long*>(next + 1);
    next += 1 + 2 * words;
    auto* latest = reinterpret_cast<__m256i*>(latest_words.of(run, words) + 1);
    for (int left = words; left > 0; left -= int{group_words}, source += group_words, ++latest) {
      const __m256i now = _mm256_maskload_epi64(
          source, _mm256_cmpgt_epi64(_mm256_set1_epi64x(left), _mm256_setr_epi64x(0, 1, 2, 3)));
      const __m256i before = _mm256_loadu_si256(latest);
      _mm256_storeu_si256(latest, now);
      const unsigned changes =
          _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(now, before))) ^ 0xff;
      const __m256i order =
          _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(static_cast<long long>(changed_lanes[changes])));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(delta),
                          _mm256_permutevar8x32_epi32(_mm256_sub_epi32(now, before), order));
      *change++ = static_cast<uint8_t>(changes);
      delta += __builtin_popcount(changes) * sizeof(uint32_t);
    }
  }
  frame.changes.grow(change - first_change);
  frame.deltas.grow(delta - first_delta);
  records = {next, end};
  return count;
}
#endif

}  // namespace

void LatestWords::add(RunId run, size_t count) {
  if (run >= places_.size()) places_.resize(2 * size_t{run} + 1);
  places_[run] = static_cast<uint32_t>(words_.size());
  runs_.push_back(run);
  words_.resize(words_.size() + 1 + groups_of(count) * group_words);
}

void LatestWords::clear() {
  for (const RunId run : runs_) places_[run] = 0;
  runs_.clear();
  words_.resize(1);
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
  if (__builtin_cpu_supports("avx2")) return pack_with_vectors(records, word_counts, runs, latest_, frame);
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
