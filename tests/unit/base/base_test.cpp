#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/error.hpp"
#include "base/id_map.hpp"
#include "base/names.hpp"
#include "base/units.hpp"
#include "base/write_behind.hpp"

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

TEST(IdMap, AgreesWithAMapOnIdsThatShareTheirLowBits) {
  std::mt19937 random(1);
  IdMap<int> ours;
  std::map<int64_t, int> theirs;
  const auto is_odd = [](const auto& entry) { return entry.second % 2 != 0; };
  for (int step = 0; step < 10'000; ++step) {
    const int64_t id = static_cast<int64_t>(random() % 8) * 4096 - 8192;
    const int* const found = ours.find(id);
    ASSERT_EQ(found != nullptr ? *found : -1, theirs.contains(id) ? theirs[id] : -1) << step;
    if (const auto action = random() % 8; action == 0) {
      ours.erase(id);
      theirs.erase(id);
    } else if (action == 1) {
      ours.erase_if(is_odd);
      std::erase_if(theirs, is_odd);
    } else {
      ours[id] = theirs[id] = step;
    }
  }
}

TEST(WriteBehind, EachFileGetsItsBytesInOrder) {
  const Descriptor files[2];
  std::string expected[2], written[2];
  WriteBehind writer(
      [&](const Descriptor& file, std::string_view bytes) { written[&file - files] += bytes; });
  for (size_t index = 0; index < 100; ++index) {
    const std::string bytes(index * index * 30, static_cast<char>(index));
    writer.add(files[index % 3 % 2], bytes);
    expected[index % 3 % 2] += bytes;
  }
  writer.finish();
  EXPECT_TRUE(written[0] == expected[0] && written[1] == expected[1]);
}

TEST(WriteBehind, AFailureOfTheLastWriteIsThrown) {
  const Descriptor file;
  WriteBehind writer([](const Descriptor&, std::string_view) { throw Error(ENOSPC, "full"); });
  writer.add(file, "x");
  EXPECT_THROW(writer.finish(), Error);
}

}  // namespace
}  // namespace weft
