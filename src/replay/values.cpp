#include "replay/values.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace weft::replay {
namespace {

constexpr size_t longest_length = 15;  ///< In a damaged frame.

/// By length.
constexpr std::array<uint64_t, longest_length + 1> delta_masks = [] {
  std::array<uint64_t, longest_length + 1> masks{};
  for (size_t length = 1; length <= 8; ++length) masks[length] = UINT64_MAX >> (64 - 8 * length);
  return masks;
}();

/// Returns the length. Neither this nor unpack_word() has a branch, since lengths are hard to predict.
inline unsigned pack_word(const uint8_t* source, uint64_t& latest, uint8_t*& delta) {
  uint64_t word = 0;
  std::memcpy(&word, source, sizeof word);
  const uint64_t difference = word - latest;
  latest = word;
  const uint64_t folded = difference << 1 ^ static_cast<uint64_t>(static_cast<int64_t>(difference) >> 63);
  std::memcpy(delta, &folded, sizeof folded);
  const unsigned length = (63U ^ std::countl_zero(folded | 1)) / 8 + (folded != 0 ? 1 : 0);
  delta += length;
  return length;
}

inline void unpack_word(unsigned length, uint64_t& latest, const uint8_t*& delta) {
  uint64_t folded = 0;
  std::memcpy(&folded, delta, sizeof folded);
  folded &= delta_masks[length];
  latest += folded >> 1 ^ -(folded & 1);
  delta += length;
}

}  // namespace

void LatestWords::add(RunId run, size_t count) {
  if (run >= places_.size()) places_.resize(2 * size_t{run} + 1);
  places_[run] = static_cast<uint32_t>(words_.size());
  runs_.push_back(run);
  words_.resize(words_.size() + 1 + count + count % 2);
}

void LatestWords::clear() {
  for (const RunId run : runs_) places_[run] = 0;
  runs_.clear();
  words_.resize(1);
}

void ValuePacker::add(RunId run, const void* words, size_t count, PathFrame& frame) {
  uint64_t* latest = latest_.of(run, count) + 1;
  const auto* source = static_cast<const uint8_t*>(words);
  uint8_t* length = frame.lengths.make_room((count + 1) / 2);
  uint8_t* const first_delta = frame.deltas.make_room(count * sizeof(uint64_t));
  uint8_t* delta = first_delta;
  for (size_t pairs = count / 2; pairs != 0; --pairs, latest += 2, source += 16) {
    const unsigned low = pack_word(source, latest[0], delta);
    *length++ = static_cast<uint8_t>(low | pack_word(source + 8, latest[1], delta) << 4);
  }
  if (count % 2 != 0) *length = static_cast<uint8_t>(pack_word(source, latest[0], delta));
  frame.lengths.grow((count + 1) / 2);
  frame.deltas.grow(delta - first_delta);
}

void ValueUnpacker::start(PathFrame& frame) {
  latest_.clear();
  // With this much room after the end, next() need check for it only once a run.
  last_delta_ = frame.deltas.make_room((max_run_words + 1) * longest_length);
  delta_ = frame.deltas.data();
  lengths_ = frame.lengths.view();
}

const uint64_t* ValueUnpacker::next(RunId run, size_t count) {
  const size_t pairs = (count + 1) / 2;
  if (pairs > lengths_.size() || delta_ > last_delta_) {
    delta_ = last_delta_ + 1;
    return nullptr;
  }
  uint64_t* const words = latest_.of(run, count);
  uint64_t* latest = words + 1;
  const uint8_t* delta = delta_;
  for (const unsigned both : lengths_.first(pairs)) {
    unpack_word(both & 15, *latest++, delta);
    unpack_word(both >> 4, *latest++, delta);
  }
  lengths_ = lengths_.subspan(pairs);
  delta_ = delta;
  return delta <= last_delta_ ? words : nullptr;
}

}  // namespace weft::replay
