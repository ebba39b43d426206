#include "replay/short_deltas.hpp"

#include <gtest/gtest.h>

#include <random>

namespace weft::replay {
namespace {

std::span<const uint8_t> bytes_of(const std::vector<int32_t>& deltas) {
  return {reinterpret_cast<const uint8_t*>(deltas.data()), deltas.size() * sizeof(int32_t)};
}

TEST(ShortDeltas, TakeTheFewestBytes) {
  Buffer<uint8_t> stored;
  shorten_deltas(bytes_of({-128, 128, 1 << 15, INT32_MIN, 127}), stored);
  const std::vector<uint8_t> expected = {5, 0, 0, 0,   0b11'10'01'00, 0,   255, 0,  1,
                                         0, 0, 1, 255, 255,           255, 255, 254};
  EXPECT_EQ(std::vector(stored.view().begin(), stored.view().end()), expected);
}

TEST(ShortDeltas, ComeBackWholeOrNotAtAll) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the test must be repeatable.
  Buffer<uint8_t> stored, wide;
  for (size_t count = 1; count < 200; ++count) {
    std::vector<int32_t> deltas(count);
    for (int32_t& delta : deltas) delta = static_cast<int32_t>(random()) >> random() % 32;
    shorten_deltas(bytes_of(deltas), stored);
    widen_deltas(stored.view(), wide);
    ASSERT_TRUE(std::ranges::equal(wide.view(), bytes_of(deltas))) << count;
    widen_deltas(stored.view().first(random() % stored.size()), wide);
    ASSERT_TRUE(wide.empty()) << count;
  }
}

}  // namespace
}  // namespace weft::replay
