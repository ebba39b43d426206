#include "replay/short_deltas.hpp"

#include <array>
#include <bit>

#include "base/bytes.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace weft::replay {
namespace {

constexpr size_t delta_bytes = sizeof(uint32_t);
constexpr size_t sizes_per_byte = 4;

constexpr size_t size_at(const uint8_t* sizes, size_t index) {
  return 1 + (sizes[index / sizes_per_byte] >> 2 * (index % sizes_per_byte) & 3);
}

#ifdef __x86_64__
/// For a byte of sizes, which bytes of its four numbers are kept.
struct KeptBytes {
  std::array<uint8_t, 16> order{};
  size_t count = 0;
};

constexpr std::array<KeptBytes, 256> kept_bytes = [] {
  std::array<KeptBytes, 256> table;
  for (size_t value = 0; value < table.size(); ++value) {
    const auto sizes = static_cast<uint8_t>(value);
    for (uint8_t byte = 0; byte < sizes_per_byte * delta_bytes; ++byte) {
      if (byte % delta_bytes < size_at(&sizes, byte / delta_bytes))
        table[value].order[table[value].count++] = byte;
    }
  }
  return table;
}();

/// Shortens `groups` of four deltas, and returns the end of their numbers.
[[gnu::target("ssse3")]] uint8_t* shorten_with_vectors(const uint8_t* deltas, size_t groups, uint8_t* sizes,
                                                       uint8_t* numbers) {
  for (size_t group = 0; group < groups; ++group) {
    const auto four = load<__m128i>(deltas + group * sizeof(__m128i));
    const __m128i folded = _mm_xor_si128(_mm_slli_epi32(four, 1), _mm_srai_epi32(four, 31));
    // In each number, a byte of 1 for each of 8, 16 and 24 bits that it exceeds.
    const __m128i spread = _mm_or_si128(_mm_or_si128(_mm_srli_epi32(folded, 8), _mm_srli_epi32(folded, 16)),
                                        _mm_srli_epi32(folded, 24));
    const __m128i extra = _mm_min_epu8(spread, _mm_set1_epi8(1));
    const __m128i counts = _mm_madd_epi16(_mm_maddubs_epi16(extra, _mm_set1_epi8(1)), _mm_set1_epi16(1));
    const auto bytes =
        static_cast<uint32_t>(_mm_cvtsi128_si32(_mm_shuffle_epi8(counts, _mm_set1_epi32(0x0c080400))));
    const auto packed = static_cast<uint8_t>(bytes * 0x01041040 >> 24);
    sizes[group] = packed;
    _mm_storeu_si128(reinterpret_cast<__m128i*>(numbers),
                     _mm_shuffle_epi8(folded, load<__m128i>(kept_bytes[packed].order.data())));
    numbers += kept_bytes[packed].count;
  }
  return numbers;
}
#endif

}  // namespace

void shorten_deltas(std::span<const uint8_t> deltas, Buffer<uint8_t>& stored) {
  const auto count = static_cast<uint32_t>(deltas.size() / delta_bytes);
  const size_t size_bytes = (count + sizes_per_byte - 1) / sizes_per_byte;
  stored.clear();
  if (count == 0) return;
  uint8_t* const begin = stored.make_room(sizeof count + size_bytes + deltas.size());
  std::memcpy(begin, &count, sizeof count);
  uint8_t* const sizes = begin + sizeof count;
  uint8_t* next = sizes + size_bytes;
  size_t index = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("ssse3")) {
    next = shorten_with_vectors(deltas.data(), count / sizes_per_byte, sizes, next);
    index = count - count % sizes_per_byte;
  }
#endif
  std::fill(sizes + index / sizes_per_byte, sizes + size_bytes, 0);
  for (; index < count; ++index) {
    const auto delta = load<int32_t>(&deltas[index * delta_bytes]);
    const uint32_t number = static_cast<uint32_t>(delta) << 1 ^ static_cast<uint32_t>(delta >> 31);
    const int extra_bytes = (std::bit_width(number | 1) - 1) / 8;
    sizes[index / sizes_per_byte] |= static_cast<uint8_t>(extra_bytes << 2 * (index % sizes_per_byte));
    std::memcpy(next, &number, sizeof number);
    next += 1 + extra_bytes;
  }
  stored.grow(next - begin);
}

void widen_deltas(std::span<const uint8_t> stored, Buffer<uint8_t>& deltas) {
  deltas.clear();
  const size_t count = stored.size() >= sizeof(uint32_t) ? load<uint32_t>(stored.data()) : 0;
  size_t offset = sizeof(uint32_t) + (count + sizes_per_byte - 1) / sizes_per_byte;
  if (offset + count > stored.size()) return;
  uint8_t* const wide = deltas.make_room(count * delta_bytes);
  for (size_t index = 0; index < count; ++index) {
    const size_t size = size_at(&stored[sizeof(uint32_t)], index);
    offset += size;
    if (offset > stored.size()) return;
    // The count comes first, so there are always four bytes to read backwards.
    const uint32_t number = load<uint32_t>(&stored[offset - delta_bytes]) >> 8 * (delta_bytes - size);
    const uint32_t delta = number >> 1 ^ -(number & 1);
    std::memcpy(wide + index * delta_bytes, &delta, delta_bytes);
  }
  deltas.grow(count * delta_bytes);
}

}  // namespace weft::replay
