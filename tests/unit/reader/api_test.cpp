#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "recording.hpp"

extern "C" int check_c_interface(const char* path);

namespace weft {
namespace {

/// Orders with odd ids and refunds with even ones, at ten times their id, over three CPUs and two processes.
class Shop : public testing::Test {
 protected:
  Shop() {
    for (uint32_t id = 1; id <= 8; ++id) {
      const uint32_t tid = id <= 4 ? 100 + id : 201;
      id % 2 == 1 ? recording.order(id * 10, id, id < 4 ? "tea" : "coffee", id % 3, tid)
                  : recording.refund(id * 10, id, id % 3, tid);
    }
    recording.sink.add_loss({Recording::origin(1, 201), 52, 58, 7});
    reader.emplace(recording.open());
  }

  Recording recording;
  std::optional<Reader> reader;
  Ids seen;
};

template <class Work>
Error failure_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return {0, "no failure"};
}

TEST_F(Shop, EventsKnowWhereTheyHappened) {
  const FieldHandle item = reader->field("shop:order", "item");
  const Event& first = *reader->next();
  EXPECT_EQ(first.name(), "shop:order");
  EXPECT_EQ(first.time_ns(), 10);
  EXPECT_EQ(first.cpu(), 1);
  EXPECT_EQ(first.pid(), 100);
  EXPECT_EQ(first.tid(), 101);
  EXPECT_EQ(first.comm(), "thread101");
  EXPECT_EQ(first.get<std::string>(item), "tea");
  EXPECT_EQ(failure_of([&] { first.get<int>(item); }).code(), EINVAL);
  const Event& second = *reader->next();
  EXPECT_EQ(second.type().purpose, Purpose::counter);
  EXPECT_FALSE(second.value(item).has_value());
  EXPECT_EQ(failure_of([&] { second.get<std::string>(item); }).code(), ENOENT);
}

TEST_F(Shop, FollowersRunInOrderBeforeTheCallback) {
  std::string calls;
  reader->follow("shop", "order", [&](const Event&) { calls += 'a'; });
  reader->follow("shop:*", [&](const Event&) { calls += 'b'; });
  reader->follow("order", [&](const Event&) { calls += 'c'; });
  reader->select_time(10, 20);
  EXPECT_EQ(reader->iterate([&](const Event&) { calls += '.'; }), Flow::proceed);
  EXPECT_EQ(calls, "abc.b.");
}

TEST_F(Shop, AStopIsSeenByAllAndResumedAfter) {
  reader->follow("shop:order",
                 [&](const Event& event) { return id_of(event) == 3 ? Flow::stop : Flow::proceed; });
  reader->follow("shop:order", [&](const Event& event) { seen.push_back(id_of(event)); });
  EXPECT_EQ(reader->iterate(), Flow::stop);
  EXPECT_EQ(seen, (Ids{1, 3}));
  // The refunds had been left out of what was read ahead.
  EXPECT_EQ(remaining_ids(*reader), (Ids{4, 5, 6, 7, 8}));
  EXPECT_EQ(reader->iterate(), Flow::proceed);
  EXPECT_EQ(seen, (Ids{1, 3, 5, 7}));
}

TEST_F(Shop, ACallbackCanAddAFollowerButNotIterate) {
  reader->follow("shop:order", [&](const Event& event) {
    if (id_of(event) != 5) return;
    reader->follow("shop:refund", [&](const Event& refund) { seen.push_back(id_of(refund)); });
    EXPECT_EQ(failure_of([&] { reader->iterate(); }).code(), EBUSY);
  });
  reader->iterate();
  EXPECT_EQ(seen, (Ids{6, 8}));
}

TEST_F(Shop, MistakesAreNamed) {
  const Error unknown = failure_of([&] { reader->follow("shop:ordre", [](const Event&) {}); });
  EXPECT_EQ(unknown.code(), ENOENT);
  EXPECT_EQ(unknown.remedy(), "did you mean shop:order?");
  EXPECT_EQ(failure_of([&] { reader->field("shop:order", "itme"); }).remedy(), "did you mean item?");
  EXPECT_EQ(failure_of([&] { reader->filter("shop:refund", "item == tea"); }).code(), ENOENT);
  EXPECT_EQ(failure_of([&] { reader->filter("item < 3"); }).code(), EINVAL);
  EXPECT_EQ(failure_of([&] { reader->iterate(); }).code(), EINVAL);
  EXPECT_EQ(remaining_ids(*reader).size(), 8);
}

TEST_F(Shop, FollowersSeeOnlyWhatIsSelected) {
  reader->follow("*", [&](const Event& event) { seen.push_back(id_of(event)); });
  const auto selected = [&] {
    reader->rewind();
    reader->iterate();
    return std::exchange(seen, {});
  };
  reader->select_pids({200, 102});
  EXPECT_EQ(selected(), (Ids{2, 5, 6, 7, 8}));
  reader->select_pids({});
  reader->select_cpus({2, 0});
  EXPECT_EQ(selected(), (Ids{2, 3, 5, 6, 8}));
  reader->filter("shop:order", "item ~ \"c*\"");
  EXPECT_EQ(selected(), (Ids{2, 5, 6, 8}));
  reader->filter("comm == thread201 && cpu == 2");
  EXPECT_EQ(selected(), (Ids{5, 8}));
  reader->select_events("refund");
  EXPECT_EQ(selected(), (Ids{8}));
}

TEST_F(Shop, LossesComeInTheirPlace) {
  reader->follow_losses([&](const Loss& loss) {
    EXPECT_EQ(std::tuple(loss.begin_ns, loss.end_ns, loss.events, loss.cpu, loss.tid),
              std::tuple(52, 58, 7, 1, 201));
    seen.push_back(0);
  });
  const auto note = [&](const Event& event) { seen.push_back(id_of(event)); };
  reader->iterate(note);
  EXPECT_EQ(std::exchange(seen, {}), (Ids{1, 2, 3, 4, 5, 0, 6, 7, 8}));
  reader->seek(55);
  reader->iterate(note);
  EXPECT_EQ(std::exchange(seen, {}), (Ids{0, 6, 7, 8}));
  reader->seek(59);
  reader->iterate(note);
  EXPECT_EQ(seen, (Ids{6, 7, 8}));
}

TEST_F(Shop, TracesAreMergedAndCanBeMoved) {
  Recording other;
  other.order(25, 100);
  Reader both = Reader::open({recording.path(), other.finish()});
  const FieldHandle id = both.field("shop:order", "id");
  both.select_time(20, 40);
  both.follow("shop:order",
              [&](const Event& event) { EXPECT_EQ(event.trace(), event.get<int>(id) == 100 ? 1 : 0); });
  EXPECT_EQ(remaining_ids(both), (Ids{2, 100, 3, 4}));
  both.set_offset(1, 10);
  EXPECT_EQ(remaining_ids(both), (Ids{2, 3, 100, 4}));
  EXPECT_TRUE(both.warnings().empty());
}

TEST_F(Shop, TheCInterfaceWorks) {
  EXPECT_EQ(check_c_interface(recording.path().c_str()), 0) << "is the line that failed";
}

TEST(Reader, AnyRangeInEitherDirectionIsASliceOfTheWhole) {
  // Many equal times, packets of every size, and enough bytes for several blocks in each stream.
  Recording recording;
  std::minstd_rand random(1);
  uint64_t latest_ns = 0;
  for (uint64_t id = 0, tid = 100; id < 6000; ++id) {
    latest_ns += random() % 4 / 3;
    if (random() % 5 == 0) tid = 100 + random() % 3;
    const auto cpu = static_cast<uint32_t>(random() % 3);
    if (random() % 3 == 0) {
      recording.refund(latest_ns, id, cpu, static_cast<uint32_t>(tid));
    } else {
      recording.order(latest_ns, id, std::string(id % 500 == 0 ? 300'000 : random() % 3000, 'x'), cpu,
                      static_cast<uint32_t>(tid));
    }
  }
  Reader whole = recording.open();
  std::vector<std::pair<int64_t, uint64_t>> all;
  for (const Event& event : whole) all.emplace_back(event.time_ns(), id_of(event));
  ASSERT_EQ(all.size(), 6000);
  ASSERT_TRUE(
      std::is_sorted(all.begin(), all.end(), [](auto left, auto right) { return left.first < right.first; }));

  EXPECT_TRUE(rc::check([&] {
    const int64_t begin_ns =
        *rc::gen::resize(100, rc::gen::inRange<int64_t>(-2, static_cast<int64_t>(latest_ns) + 2));
    const int64_t end_ns = begin_ns + *rc::gen::inRange(0, 400);
    const bool reverse = *rc::gen::arbitrary<bool>();
    Ids expected;
    for (const auto& [time_ns, id] : all) {
      if (time_ns >= begin_ns && time_ns <= end_ns) expected.push_back(id);
    }
    if (reverse) std::reverse(expected.begin(), expected.end());

    // Following refunds alone, stopping, and then taking everything must not lose or repeat an event.
    uint64_t stopped_at = UINT64_MAX;
    Reader reader = Reader::open(recording.path());
    reader.select_time(begin_ns, end_ns);
    reader.set_reverse(reverse);
    if (*rc::gen::arbitrary<bool>()) {
      reader.follow("shop:refund", [&](const Event& event) {
        stopped_at = id_of(event);
        return stopped_at % 4 == 0 ? Flow::stop : Flow::proceed;
      });
      const bool stopped = reader.iterate() == Flow::stop;
      expected.erase(expected.begin(),
                     stopped ? std::find(expected.begin(), expected.end(), stopped_at) + 1 : expected.end());
    }
    RC_ASSERT(remaining_ids(reader) == expected);
    RC_ASSERT(reader.warnings().empty());
  }));
}

}  // namespace
}  // namespace weft
