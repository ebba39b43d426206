#include <fcntl.h>
#include <sys/file.h>

#include <fstream>

#include "base/files.hpp"
#include "recording.hpp"

namespace weft {
namespace {

/// Plays the recorder's part, a step at a time.
class Live : public testing::Test {
 protected:
  Live() { EXPECT_EQ(::flock(lock.get(), LOCK_EX), 0); }

  void publish(uint64_t until_ns) {
    recording.sink.flush();
    recording.writer().write_side_file("written_until", std::to_string(until_ns) + '\n');
  }
  static Ids more_ids(Reader& reader) {
    EXPECT_TRUE(reader.wait_for_more(0));
    return remaining_ids(reader);
  }

  Recording recording;
  Descriptor lock{::open(recording.path().c_str(), O_RDONLY)};
};

TEST_F(Live, GivesEachEventOnceWhenItsTimeHasBeenWritten) {
  Reader reader = Reader::open_live(recording.path());
  std::vector<std::string> notes;
  const FieldHandle text = reader.field("shop:note", "text");
  reader.follow("shop:note", [&](const Event& event) { notes.push_back(event.get<std::string>(text)); });
  reader.filter("shop:note", "text != dull");
  reader.follow_losses([&](const Loss&) { notes.emplace_back("loss"); });
  EXPECT_EQ(remaining_ids(reader), Ids());

  recording.order(10, 1);
  recording.order(30, 3);
  publish(20);
  EXPECT_EQ(more_ids(reader), Ids{1});
  EXPECT_EQ(more_ids(reader), Ids());

  // A new stream, a new kind of event, and a loss.
  recording.order(20, 2, "tea", 1);
  using ctf_writer::Shape;
  const auto note = recording.writer().declare(
      {.name = "shop:note", .fields = {{"id"}, {"text", Shape::string}, {"list", Shape::sequence}}});
  for (const char* const words : {"dull", "news"}) {
    std::byte* const to =
        store(recording.sink.add_event(Recording::origin(1, 101), 40, note, 17), uint64_t{4});
    std::memcpy(to, words, 5);
    store(to + 5, uint32_t{0});
  }
  recording.sink.add_loss({Recording::origin(0, 101), 45, 70, 2});
  recording.order(90, 9);
  publish(50);
  EXPECT_EQ(more_ids(reader), (Ids{2, 3, 4}));
  EXPECT_TRUE(reader.warnings().empty());
  EXPECT_FALSE(reader.traces()[0].complete);

  recording.order(35, 5, "late");
  recording.writer().write_side_file("overwritten", "user 12 5\n");
  recording.finish();
  EXPECT_EQ(more_ids(reader), (Ids{5, 9}));
  EXPECT_FALSE(reader.wait_for_more());
  EXPECT_EQ(notes, (std::vector<std::string>{"news", "loss"}));
  ASSERT_EQ(reader.warnings().size(), 1);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "late", reader.warnings()[0].message);
  EXPECT_TRUE(reader.traces()[0].complete);
  EXPECT_EQ(reader.traces()[0].overwritten.at(0).events, 12);
}

TEST_F(Live, WaitsForTheRestOfAPacketAndEndsWhenTheRecorderDies) {
  for (uint32_t id = 1; id <= 4; ++id) recording.order(id, id, "tea", 0, 100 + id);
  publish(100);
  const std::string file = recording.path() + "/user_cpu0";
  const std::string bytes = *read_file(file);
  std::filesystem::resize_file(file, 0);
  Reader reader = Reader::open_live(recording.path());
  Ids seen = remaining_ids(reader);
  for (const char byte : bytes) {
    std::ofstream(file, std::ios::app) << byte;
    for (const uint64_t id : more_ids(reader)) seen.push_back(id);
  }
  EXPECT_EQ(seen, (Ids{1, 2, 3, 4}));
  for (const Warning& warning : reader.warnings()) EXPECT_FALSE(warning.is_damage) << warning.message;

  lock.reset();
  EXPECT_EQ(more_ids(reader), Ids());
  EXPECT_FALSE(reader.wait_for_more());
  EXPECT_FALSE(reader.traces()[0].complete);
}

}  // namespace
}  // namespace weft
