#include "runtime/job_watch.hpp"

#include <gtest/gtest.h>

namespace weft::runtime {
namespace {

constexpr uint64_t millisecond = 1'000'000;

/// How long an event waits, in whole milliseconds, if `change` makes each look from the one before.
template <typename Change>
uint64_t waited_ms(char state, Change change, uint64_t interval_ns = millisecond / 10) {
  JobWatch watch;
  watch.begin_job(0);
  JobLook look = {.state = state};
  do {
    look.time_ns += interval_ns;
    change(look);
  } while (!watch.needs_look(look.time_ns) || !watch.is_blocked_after(look));
  return look.time_ns / millisecond;
}

TEST(JobWatch, GivesUpOnALongMmap) {
  EXPECT_EQ(waited_ms('D', [](JobLook&) {}), 2U);
}

TEST(JobWatch, GivesUpOnManyShortMmaps) {
  EXPECT_EQ(
      waited_ms(
          'D', [](JobLook& look) { look.mapped_pieces = static_cast<uint32_t>(look.time_ns / millisecond); }),
      6U);
  EXPECT_EQ(waited_ms('D', [](JobLook& look) { ++look.mapped_pieces; }), 6U);
}

TEST(JobWatch, GivesUpOnAThreadThatSpinsForTheLock) {
  EXPECT_EQ(waited_ms('R', [](JobLook& look) { look.cpu_ns = look.time_ns; }), 6U);
}

TEST(JobWatch, GivesUpOnAThreadThatCannotBeSeen) {
  EXPECT_EQ(waited_ms(0, [](JobLook&) {}), 6U);
}

TEST(JobWatch, WaitsLongerForAThreadThatLacksOnlyACpu) {
  EXPECT_EQ(waited_ms('R', [](JobLook&) {}), 100U);
}

TEST(JobWatch, DoesNotBlameTheJobForItsOwnAbsence) {
  EXPECT_EQ(waited_ms('D', [](JobLook& look) { ++look.mapped_pieces; }, 20 * millisecond), 120U);
}

}  // namespace
}  // namespace weft::runtime
