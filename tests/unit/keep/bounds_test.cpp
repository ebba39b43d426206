// What --keep-slower-than writes over long times, and in the worst cases.

#include "recordings.hpp"
#include "spans/durations.hpp"

namespace weft {
namespace {

using Note = Explanation::Note;

constexpr uint64_t mebibyte = 1 << 20;

class Bounds : public testing::Test {
 protected:
  void start(uint64_t threshold_ns, uint64_t hourly_bytes = 128 * mebibyte, uint64_t max_bytes = 0) {
    recording.emplace(capture::KeepOptions{threshold_ns, hourly_bytes}, max_bytes);
  }
  void begin(const std::string& name, uint64_t key) {
    recording->add("user", now_ns, 0, 101, "t:" + name + "_begin", {}, {{"key", key}});
  }
  void end(const std::string& name, uint64_t key) {
    recording->add("user", now_ns, 0, 101, "t:" + name + "_end", {}, {{"key", key}});
  }
  /// Lets time pass, with an event of that many bytes every 10 ms, in a thread of its own.
  void pass(uint64_t length_ns, size_t noise_bytes = 0) {
    const MadeUpRecording::Numbers noise(noise_bytes / 8, {"word", 0});
    for (const uint64_t end_ns = now_ns + length_ns; now_ns < end_ns;) {
      now_ns = std::min(end_ns, now_ns + (noise_bytes != 0 ? 10 * ms : second));
      if (noise_bytes != 0)
        recording->add("user", now_ns, 1, 102, fmt::format("t:noise{}", noise_bytes), {}, noise);
      recording->drain(now_ns);
    }
  }
  void span(const std::string& name, uint64_t length_ns, size_t noise_bytes = 0) {
    begin(name, ++last_key);
    pass(length_ns, noise_bytes);
    end(name, last_key);
  }
  Explanation finish() {
    recording->finish(now_ns += ms);
    return recording->explain();
  }
  static const SpanKind& kind_named(const Explanation& explanation, const std::string& name) {
    return explanation.kinds.at(std::ranges::find(explanation.kinds, "t:" + name, &SpanKind::name) -
                                explanation.kinds.begin());
  }
  static bool has(const Explanation& explanation, Note note) {
    return std::ranges::count(explanation.notes, note) != 0;
  }

  std::optional<MadeUpRecording> recording;
  uint64_t now_ns = MadeUpRecording::start_ns;
  uint64_t last_key = 1000;
};

TEST_F(Bounds, AnIdleHourWritesNothing) {
  start(50 * ms);
  span("request", ms);
  begin("connection", 1);
  pass(2 * second);
  const uint64_t size_bytes = recording->size_bytes();
  pass(3600 * second);
  span("request", 3 * ms);
  const Explanation explanation = finish();
  EXPECT_LT(recording->size_bytes(), size_bytes + 4096);
  const SpanKind& kind = kind_named(explanation, "request");
  EXPECT_EQ(kind.count, 2U);
  ASSERT_GE(kind.over_time.size(), 32U);
  EXPECT_EQ(kind.over_time.front().max_ns, int64_t{ms});
  EXPECT_EQ(kind.over_time[1].count, 0U);
  EXPECT_EQ(kind.over_time.back().max_ns, int64_t{3 * ms});
}

TEST_F(Bounds, ASpanThatStaysOpenCostsOnceAndHidesNoOther) {
  start(50 * ms, 16 * mebibyte);
  begin("connection", 1);
  pass(30 * second, 4096);
  span("request", 70 * ms, 4096);
  pass(30 * second, 4096);
  const Explanation explanation = finish();
  EXPECT_LT(recording->size_bytes(), 2 * mebibyte);
  ASSERT_EQ(explanation.spans.size(), 2U);
  EXPECT_TRUE(explanation.spans[0].is_unfinished);
  EXPECT_GT(explanation.spans[0].duration_ns(), int64_t{60 * second});
  EXPECT_EQ(explanation.spans[1].duration_ns(), int64_t{70 * ms});
  EXPECT_EQ(explanation.unpaired, 1U);
}

TEST_F(Bounds, AStormIsCountedAndLeavesRoomForWorseAndForOtherKinds) {
  start(50 * ms, 4 * mebibyte);
  for (int count = 0; count < 600; ++count) span("request", 60 * ms, 2048);
  span("request", 400 * ms, 2048);
  span("query", 55 * ms, 2048);
  const Explanation explanation = finish();
  EXPECT_LT(recording->size_bytes(), 2 * mebibyte);
  const SpanKind& kind = kind_named(explanation, "request");
  EXPECT_EQ(std::pair(kind.count, kind.slow), std::pair(uint64_t{601}, uint64_t{601}));
  EXPECT_TRUE(kind.kept > 20 && kind.kept < 200) << kind.kept;
  EXPECT_EQ(explanation.spans.at(0).duration_ns(), int64_t{400 * ms});
  EXPECT_EQ(kind_named(explanation, "query").kept, 1U);
  EXPECT_TRUE(has(explanation, Note::slow_spans_omitted));
}

TEST_F(Bounds, ThousandsOfOpenSpansHideNoLaterOneOfTheirKind) {
  start(50 * ms);
  for (uint64_t key = 1; key < 3000; ++key) {
    begin("request", key + 10'000);
    pass(ms);
  }
  pass(5 * second);
  span("request", 70 * ms);
  const Explanation explanation = finish();
  EXPECT_EQ(kind_named(explanation, "request").kept, 1U);
  EXPECT_EQ(explanation.unfinished, 2999U);
}

TEST_F(Bounds, ASpanThatIsSlowerThanTheMemoryIsStillKept) {
  start(20 * second);
  begin("request", 1);
  for (int count = 0; count < 25; ++count) {
    pass(second, 40'000);
    ASSERT_LT(recording->held_bytes(), 65 * mebibyte);
  }
  end("request", 1);
  const Explanation explanation = finish();
  ASSERT_EQ(explanation.spans.size(), 1U);
  EXPECT_EQ(explanation.spans[0].duration_ns(), int64_t{25 * second});
}

TEST_F(Bounds, CountsOutliveTheFilesThatAreRemoved) {
  start(50 * ms, 1024 * mebibyte, mebibyte);
  for (int count = 0; count < 300; ++count) {
    span("request", ms);
    span("request", 100 * ms, 2048);
  }
  const Explanation explanation = finish();
  EXPECT_LE(recording->size_bytes(), mebibyte);
  const SpanKind& kind = kind_named(explanation, "request");
  EXPECT_EQ(std::pair(kind.count, kind.slow), std::pair(uint64_t{600}, uint64_t{300}));
  EXPECT_TRUE(kind.kept > 0 && kind.kept < 100) << kind.kept;
  EXPECT_EQ(explanation.unpaired, 0U);
}

TEST_F(Bounds, AnAbandonedCallIsNotUnfinished) {
  start(50 * ms);
  const auto call = [&](const char* name) {
    recording->add("perf", ++now_ns, 0, 103, name, {{"call_frame", 0x7000}}, {});
  };
  begin("request", 1);
  pass(30 * ms);
  call("probe:f_begin");
  pass(30 * ms);
  end("request", 1);
  // Only this call, which is omitted, shows that the first one is over.
  pass(10 * ms);
  call("probe:f_begin");
  call("probe:f_end");
  pass(5 * second, 8);
  const Explanation explanation = finish();
  EXPECT_EQ(explanation.spans.size(), 1U);
  EXPECT_EQ(std::pair(explanation.unfinished, explanation.unpaired), std::pair(uint64_t{0}, uint64_t{1}));
}

TEST_F(Bounds, ALateBeginningStillGetsItsDetail) {
  start(50 * ms);
  const uint64_t begin_ns = now_ns + ms;
  pass(300 * ms, 8);
  recording->add("user", begin_ns, 0, 101, "t:request_begin", {}, {{"key", 1}});
  end("request", 1);
  pass(second, 8);
  EXPECT_EQ(finish().spans.at(0).duration_ns(), int64_t{299 * ms});
  size_t noise_count = 0;
  for (const Event& event : Reader::open(recording->path)) noise_count += event.name() == "t:noise8" ? 1 : 0;
  EXPECT_EQ(noise_count, 30U);
}

TEST_F(Bounds, ALossCutsASpanOffRatherThanMakeItLong) {
  start(50 * ms);
  const auto scope = [&](const char* name) { recording->add("user", now_ns, 0, 101, name, {}, {{"id", 0}}); };
  scope("t:request_begin");
  pass(ms);
  recording->lose("user", {{100, 101}, now_ns, now_ns + 100 * ms, 2});
  pass(200 * ms);
  scope("t:request_end");
  const Explanation explanation = finish();
  EXPECT_EQ(kind_named(explanation, "request").count, 0U);
  EXPECT_EQ(std::tuple(explanation.lost, explanation.unfinished, explanation.unpaired),
            std::tuple(2U, 1U, 2U));
}

TEST(DurationsEncoding, SurvivesAndRefusesAnyDamage) {
  spans::Durations durations;
  for (const int64_t ns : {int64_t{0}, int64_t{127}, int64_t{129}, int64_t{5000}, int64_t{5001}, INT64_MAX})
    durations.add(ns);
  const std::string bytes = durations.encode();
  const auto decoded = spans::Durations::decode(bytes, 0, INT64_MAX);
  ASSERT_TRUE(decoded);
  EXPECT_EQ(decoded->encode(), bytes);
  EXPECT_EQ(decoded->percentile_ns(50), 129);
  for (size_t size = 1; size < bytes.size(); ++size)
    EXPECT_FALSE(spans::Durations::decode(bytes.substr(0, size), 0, INT64_MAX));
  for (const auto& [min_ns, max_ns] :
       {std::pair<int64_t, int64_t>(1, INT64_MAX), {0, 5001}, {-1, INT64_MAX}, {9, 3}})
    EXPECT_FALSE(spans::Durations::decode(bytes, min_ns, max_ns));
}

}  // namespace
}  // namespace weft
