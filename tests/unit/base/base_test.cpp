#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/error.hpp"
#include "base/id_map.hpp"
#include "base/merge_runs.hpp"
#include "base/names.hpp"
#include "base/quantity.hpp"
#include "base/units.hpp"
#include "base/write_behind.hpp"

namespace weft {
namespace {

TEST(MergeRuns, SortsAndKeepsEqualKeysInOrder) {
  using Item = std::pair<unsigned, size_t>;
  std::mt19937 random(1);
  std::vector<Item> spare;
  for (size_t count = 0; count < 200; ++count) {
    std::vector<Item> items;
    while (items.size() < count) items.emplace_back(random() % 10, items.size());
    std::vector<Item> expected = items;
    std::ranges::sort(expected);
    merge_runs(items, spare, &Item::first);
    ASSERT_EQ(items, expected);
  }
}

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

TEST(Units, DurationsHaveManySpellings) {
  for (const char* text :
       {"90", "90s", " 90 S ", "+90sec", "90 seconds", "1.5m", "1.5 min", "1m30s", "1m 30s", "90_000ms",
        "9e7us", "90000000\u00b5s", "90000000\u00a0\u03bcs", ".025h", "90s\r"}) {
    EXPECT_EQ(read_duration_ns(text), 90'000'000'000U) << text;
  }
  for (const char* text : {"", ".", "s", "-1s", "1,5s", "1,500ms", "1 5s", "1m30", "30s1m", "1.2.3", "1e",
                           "1ss", "0x10", "nan", "300000d", "1e200"}) {
    EXPECT_EQ(read_duration_ns(text), std::nullopt) << text;
  }
}

TEST(Units, ADateKeepsEveryNanosecond) {
  EXPECT_EQ(read_duration_ns("1798585593.123456789"), 1'798'585'593'123'456'789U);
  EXPECT_EQ(read_duration_ns("9223372036854775807ns"), uint64_t{INT64_MAX});
  EXPECT_EQ(read_duration_ns("9223372036854775808ns"), std::nullopt);
  EXPECT_EQ(read_duration_ns("0.30000000000000004"), 300'000'000U);
}

TEST(Units, WhatIsPrintedCanBeTyped) {
  EXPECT_EQ(read_duration_ns(format_duration(43'000'000)), 43'000'000U);
  EXPECT_EQ(read_size_bytes(format_size(1536)), 1536U);
  EXPECT_EQ(read_size_bytes(format_size(12)), 12U);
  EXPECT_EQ(read_count(format_count(UINT64_MAX)), UINT64_MAX);
}

TEST(Units, CountsAreWholeAndUnambiguous) {
  for (const char* text : {"1500", "1,500", "1_500", "1.5k", "1.5e3", " 1500 "})
    EXPECT_EQ(read_count(text), 1500U) << text;
  for (const char* text :
       {"1.5", "1.000", "1,5", "0,500", "1,50,000", "1.0005k", "-1", "1s", "18446744073709551616"})
    EXPECT_EQ(read_count(text), std::nullopt) << text;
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
