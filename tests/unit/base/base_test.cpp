#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/units.hpp"

namespace weft {
namespace {

TEST(Names, PatternsPickBySystemNameOrBoth) {
  for (const char* pattern : {"sched", "sched_switch", "sched:sched_*", "*:*switch", "*"}) {
    EXPECT_TRUE(event_matches(pattern, "sched:sched_switch")) << pattern;
  }
  for (const char* pattern : {"sch", "switch", "irq:*", "sched_switch:*"}) {
    EXPECT_FALSE(event_matches(pattern, "sched:sched_switch")) << pattern;
  }
}

TEST(Names, SuggestionsAreNearAndNearestFirst) {
  const std::vector<std::string> names = {"irq:softirq_entry", "sched:sched_swap_numa", "sched:sched_switch"};
  EXPECT_EQ(nearest_names("sched_swich", names).at(0), "sched:sched_switch");
  EXPECT_EQ(suggest_names("softirq", names), "did you mean irq:softirq_entry?");
  EXPECT_EQ(suggest_names("zebra_crossing", names), "");
}

TEST(Units, SizesAndDurationsParse) {
  EXPECT_EQ(parse_size_bytes("4096"), 4096U);
  EXPECT_EQ(parse_size_bytes("1.5MiB"), 1536U * 1024);
  EXPECT_EQ(parse_duration_ns("10ms"), 10'000'000U);
  EXPECT_EQ(parse_duration_ns("0.5"), 500'000'000U);
  for (const char* text : {"", "-1", "1x", "M", "inf", "nan", "99999999999999999999"}) {
    EXPECT_THROW(parse_size_bytes(text), Error) << text;
  }
}

TEST(Units, FiguresAreFormattedForPeople) {
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_count_of(1, "event"), "1 event");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
  EXPECT_EQ(format_duration(43'000'000), "43.0 ms");
}

}  // namespace
}  // namespace weft
