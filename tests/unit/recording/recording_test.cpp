#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <random>
#include <thread>

#include "base/clock.hpp"
#include "capture/ring/ring_clock.hpp"
#include "formats/ctf_writer/packet_memory.hpp"
#include "wire/clock.hpp"
#include "wire/marker.hpp"

namespace weft {
namespace {

wire::MarkerArgument argument(int value) { return {{WEFT_DETAIL_SIGNED + 2}, static_cast<uint64_t>(value)}; }
wire::MarkerArgument argument(long value) { return {{WEFT_DETAIL_SIGNED + 3}, static_cast<uint64_t>(value)}; }
wire::MarkerArgument argument(double value) {
  return {{WEFT_DETAIL_FLOATING + 3}, std::bit_cast<uint64_t>(value)};
}
wire::MarkerArgument argument(const char* text) {
  return {{WEFT_DETAIL_SHAPE_TERMINATED_TEXT}, 1, text, std::strlen(text)};
}

template <class... Values>
std::string as_marker(const std::string& format, Values... values) {
  const wire::MarkerArgument arguments[] = {argument(format.c_str()), argument(values)...};
  std::string text(1000, '\0');
  text.resize(wire::format_marker(arguments, std::size(arguments), ENOENT, text.data(), text.size()));
  return text;
}

template <class... Values>
void expect_as_printf(const std::string& format, Values... values) {
  char text[1000];
  std::snprintf(text, sizeof text, format.c_str(), values...);
  EXPECT_EQ(as_marker(format, values...), text) << format;
}

TEST(Marker, AgreesWithPrintfOnRandomFormats) {
  std::mt19937_64 random(1);
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int round = 0; round < 3000; ++round) {
    std::string head = "<%";
    for (const char* part : {pick({"", "-", "+", " ", "#", "0", "-0", "+0"}), pick({"", "1", "12"}),
                             pick({"", ".", ".0", ".3"})})
      head += part;
    const auto number = static_cast<long>(random()) >> random() % 64;
    expect_as_printf(head + pick({"d", "u", "x", "o", "hd", "hhu", "hhi"}) + ">", static_cast<int>(number));
    expect_as_printf(head + pick({"ld", "lu", "lX", "zu"}) + ">", number);
    expect_as_printf(head + pick({"f", "e", "g", "a", "lf"}) + ">", static_cast<double>(number) / 7);
    expect_as_printf(head + "s>", pick({"", "a", "rather long text"}));
  }
  expect_as_printf("%*d|%-*s|%.*s|%%", -5, 1, 4, "a", 2, "abc");
  expect_as_printf("%2$s %1$d %2$s", 1, "two");
}

TEST(Marker, IsSafeWithAnyFormat) {
  EXPECT_EQ(as_marker("%d %s %d", 1), "1 %s %d");
  EXPECT_EQ(as_marker("%s%n!", 16, "x"), "0x10!");
  EXPECT_EQ(as_marker("%m, %y, %"), "No such file or directory, %y, %");
  EXPECT_EQ(as_marker("%99$d", 1), "%99$d");
}

TEST(CounterClock, FollowsAChangeOfRateAndKeepsItsEndsWhenThinned) {
  capture::CounterClock clock;
  const auto true_ns = [](uint64_t ticks) {
    return ticks < 15'000'000 ? ticks / 2 : 7'500'000 + (ticks - 15'000'000) / 4;
  };
  for (uint64_t ticks = 1000; ticks <= 16'000'000; ticks += 1000) clock.add({ticks, true_ns(ticks)});
  for (const uint64_t ticks : {1000, 7'000'400, 14'999'600, 15'000'400, 15'999'996}) {
    const capture::ClockSegment segment = clock.segment_at(ticks);
    ASSERT_TRUE(segment.covers(ticks)) << ticks;
    EXPECT_EQ(segment.to_ns(ticks), true_ns(ticks));
  }
  EXPECT_FALSE(clock.segment_at(999).covers(999));
  EXPECT_FALSE(clock.segment_at(16'000'000).covers(16'000'000));
}

TEST(RingClock, PlacesAReadingFromPastTheWindowWhereItWasTaken) {
  for (const bool uses_counter : {false, capture::counter_is_usable()}) {
    const capture::DrainWindow window;
    wire::Hello hello{};
    hello.uses_counter = uses_counter ? 1 : 0;
    hello.clock_offset_ns = window.own_offset_ns;
    const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
    const uint64_t before_ns = monotonic_ns();
    pause();
    const uint64_t reading = uses_counter ? wire::read_counter() : monotonic_ns();
    pause();
    const uint64_t after_ns = monotonic_ns();
    const uint64_t time_ns = capture::RingClock(window, hello).nearest_ns(reading);
    EXPECT_TRUE(before_ns < time_ns && time_ns < after_ns) << uses_counter;
  }
}

class PacketMemoryOfSize : public testing::TestWithParam<uint64_t> {};
INSTANTIATE_TEST_SUITE_P(WithAndWithoutSlabs, PacketMemoryOfSize, testing::Values(100'000, 16 << 20));

TEST_P(PacketMemoryOfSize, KeepsEachThreadsNewestWithoutGapsAndCountsTheRest) {
  const uint64_t capacity = GetParam();
  std::mt19937 random(2);
  ctf_writer::PacketMemory memory(capacity);
  std::map<uint32_t, std::vector<uint64_t>> added;
  for (uint64_t time = 1; time <= 4000; ++time) {
    // Threads 10 and above each have a few packets, early on.
    const auto tid = static_cast<uint32_t>(time < 20 ? 10 + time % 5 : random() % 3);
    const std::vector bytes(tid < 10 ? 1 + random() % memory.packet_bytes() : 100,
                            static_cast<std::byte>(time));
    memory.add({nullptr, tid, 3, time, {.view = bytes}});
    added[tid].push_back(time);
    ASSERT_LE(memory.size_bytes(), capacity);
  }
  std::map<uint32_t, std::vector<uint64_t>> kept;
  uint64_t kept_events = 0;
  memory.for_each([&](const auto& packet) {
    kept[packet.tid].push_back(packet.end_ns);
    kept_events += packet.event_count;
    EXPECT_EQ(std::ranges::count(packet.bytes.view, static_cast<std::byte>(packet.end_ns)),
              std::ssize(packet.bytes.view));
  });
  EXPECT_EQ(kept_events + memory.overwritten().count, 12'000U);
  for (const auto& [tid, times] : added) {
    ASSERT_FALSE(kept[tid].empty()) << tid;
    EXPECT_EQ(kept[tid], std::vector(times.end() - kept[tid].size(), times.end())) << tid;
  }
}

}  // namespace
}  // namespace weft
