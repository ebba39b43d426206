#include <fstream>

#include "base/files.hpp"
#include "formats/ctf_writer/sink_group.hpp"
#include "recording.hpp"

namespace weft {
namespace {

/// Two sources with a kind of event each. The even ids are the first's, and the second has lost five events.
class Sources : public testing::Test {
 protected:
  Sources() {
    ctf_writer::SinkGroup group(recording.writer(), 0);
    ctf_writer::EventSink* const sinks[] = {&group.open("even", 0), &group.open("odd_cpu7", 0)};
    for (uint64_t id = 0; id < 6; ++id) {
      ctf_writer::EventSink& sink = *sinks[id % 2];
      const ctf_writer::EventId kind =
          sink.declare({.name = id % 2 == 0 ? "count:even" : "count:odd", .fields = {{.name = "id"}}});
      store(sink.add_event(Recording::origin(0, 101), 1000 + id, kind, sizeof id), id);
    }
    sinks[1]->add_loss({.begin_ns = 2000, .end_ns = 2001, .count = 5});
    group.flush();
    group.complete(recording.writer());
  }

  Reader open_for(const char* events) {
    Reader reader = Reader::open(recording.path());
    reader.select_events(events);
    return reader;
  }

  Recording recording;
};

TEST_F(Sources, OneThatHasNothingWantedIsNotReadButForItsLosses) {
  std::ofstream(recording.path() + "/odd_cpu7_cpu0", std::ios::app) << "damage that reading would report";
  Reader reader = open_for("count:even");
  uint64_t lost = 0;
  reader.follow_losses([&](const Loss& loss) { lost += loss.events.value_or(0); });
  EXPECT_EQ(remaining_ids(reader), (Ids{0, 2, 4}));
  EXPECT_EQ(lost, 5);
  EXPECT_TRUE(reader.warnings().empty());

  Reader whole = open_for("count");
  EXPECT_EQ(remaining_ids(whole), (Ids{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(whole.warnings().size(), 1);
}

TEST_F(Sources, OneJoinsInWhenItsEventsComeToBeWanted) {
  Reader reader = open_for("count:even");
  reader.next();
  reader.next();
  reader.select_events("count:odd");
  EXPECT_EQ(remaining_ids(reader), (Ids{3, 4, 5}));
}

TEST_F(Sources, AListThatIsCutOrGarbledHidesNothing) {
  const std::string path = recording.path() + "/weft/sources";
  ASSERT_EQ(read_file(path), "even 2\nodd_cpu7 3\n");
  for (const char* text : {"", "odd_cpu7", "odd_cpu7 0", "odd_cpu7 0 x\n", "odd_cpu7 0 99\n"}) {
    std::ofstream(path) << text;
    Reader reader = open_for("count:odd");
    EXPECT_EQ(remaining_ids(reader), (Ids{1, 3, 5})) << text;
  }
}

}  // namespace
}  // namespace weft
