#include "capture/event_copies.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace weft::capture {
namespace {

constexpr std::array<char, 3> sinks{};

bool is_copy(EventCopies& copies, size_t sink, uint64_t time_ns, std::string_view fields = "same") {
  return copies.is_copy(&sinks.at(sink), {"write", 7, fields, time_ns});
}

TEST(EventCopies, EqualEventsCountOnceEachInWhateverOrderTheirCpusAreDrained) {
  // Three events, of which the first two channels have all and the third has the last.
  std::array<std::pair<size_t, uint64_t>, 7> seen = {
      {{0, 1000}, {0, 2000}, {0, 3000}, {1, 1001}, {1, 2001}, {1, 3001}, {2, 3002}}};
  do {
    EventCopies copies;
    int originals = 0;
    for (const auto& [sink, time_ns] : seen) originals += is_copy(copies, sink, time_ns) ? 0 : 1;
    ASSERT_EQ(originals, 3) << testing::PrintToString(seen);
  } while (std::ranges::next_permutation(seen).found);
}

TEST(EventCopies, AnEventWithOtherFieldsOrOfAnotherTimeIsNoCopy) {
  EventCopies copies;
  EXPECT_FALSE(is_copy(copies, 0, 1'000'000'000));
  EXPECT_FALSE(is_copy(copies, 1, 1'000'000'001, "other"));
  EXPECT_FALSE(is_copy(copies, 1, 2'000'000'000));
  EXPECT_TRUE(is_copy(copies, 1, 1'000'000'001));
}

}  // namespace
}  // namespace weft::capture
