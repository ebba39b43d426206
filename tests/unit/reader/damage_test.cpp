#include <fstream>
#include <numeric>

#include "base/files.hpp"
#include "recording.hpp"

namespace weft {
namespace {

Ids ids_below(uint64_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

/// One stream of four packets, each of three events that end in "|".
class Damage : public testing::Test {
 protected:
  Damage() {
    for (uint32_t id = 0; id < 12; ++id) recording.order(1000 + id, id, "item|", 0, 101 + id / 3);
    file = recording.finish() + "/user_cpu0";
    bytes = *read_file(file);
    packet_bytes = bytes.size() / 4;
  }

  Reader open_with(const std::string& content) {
    std::ofstream(file, std::ios::binary) << content;
    return Reader::open(recording.path());
  }

  Recording recording;
  std::string file;
  std::string bytes;
  size_t packet_bytes = 0;
};

TEST_F(Damage, ACutAtAnyByteGivesEveryWholeEventAndSaysWhere) {
  size_t whole_events = 0;
  for (size_t size = 1; size < bytes.size(); ++size) {
    if (bytes.substr(0, size).ends_with(std::string("item|\0", 6))) ++whole_events;
    Reader reader = open_with(bytes.substr(0, size));
    Ids expected = ids_below(whole_events);
    ASSERT_EQ(remaining_ids(reader), expected) << size;
    reader.set_reverse(true);
    std::reverse(expected.begin(), expected.end());
    ASSERT_EQ(remaining_ids(reader), expected) << size;
    if (size % packet_bytes == 0) continue;
    ASSERT_EQ(reader.warnings().size(), 1) << size;
    const Warning& warning = reader.warnings()[0];
    EXPECT_EQ(warning.path, file);
    EXPECT_LE(warning.offset, size);
    EXPECT_NE(warning.message.find("ends at byte " + std::to_string(size)), std::string::npos)
        << warning.message;
    EXPECT_FALSE(reader.traces()[0].complete);
  }
}

TEST_F(Damage, ABadByteCostsAtMostItsOwnPacket) {
  for (size_t offset = packet_bytes; offset < 2 * packet_bytes; ++offset) {
    for (const int flipped : {0x08, 0xff}) {
      std::string damaged = bytes;
      damaged[offset] = static_cast<char>(damaged[offset] ^ flipped);
      Reader reader = open_with(damaged);
      reader.select_pids({101, 103, 104});
      ASSERT_EQ(remaining_ids(reader), (Ids{0, 1, 2, 6, 7, 8, 9, 10, 11})) << offset << " " << flipped;
    }
  }
}

TEST_F(Damage, AWipedPacketIsReportedOnceWithItsOffset) {
  Reader reader = open_with(bytes.replace(packet_bytes, packet_bytes, packet_bytes, '\0'));
  EXPECT_EQ(remaining_ids(reader), (Ids{0, 1, 2, 6, 7, 8, 9, 10, 11}));
  reader.set_reverse(true);
  EXPECT_EQ(remaining_ids(reader), (Ids{11, 10, 9, 8, 7, 6, 2, 1, 0}));
  ASSERT_EQ(reader.warnings().size(), 1);
  EXPECT_EQ(reader.warnings()[0].offset, packet_bytes);
}

TEST_F(Damage, MetadataCutInItsLastDeclarationKeepsTheRest) {
  const std::string metadata = recording.path() + "/metadata";
  const std::string text = *read_file(metadata);
  for (size_t size = text.rfind('}'); size > text.rfind("event {"); --size) {
    std::filesystem::resize_file(metadata, size);
    Reader reader = Reader::open(recording.path());
    ASSERT_EQ(remaining_ids(reader), ids_below(12)) << size;
    ASSERT_EQ(reader.warnings().size(), 1) << size;
  }
}

TEST_F(Damage, AStreamThatVanishesIsAWarning) {
  Reader reader = Reader::open(recording.path());
  std::filesystem::remove(file);
  EXPECT_EQ(remaining_ids(reader), Ids());
  ASSERT_EQ(reader.warnings().size(), 1);
  EXPECT_EQ(reader.warnings()[0].message, "the rest cannot be read: No such file or directory");
}

TEST(Seek, DoesNotReadWhatItSkips) {
  Recording recording;
  const std::string item(1000, 'x');
  for (uint32_t id = 0; id < 30'000; ++id) recording.order(id, id, item, 0, 100 + id % 2);
  Reader reader = recording.open();
  const auto bytes_read = [] { return std::stoull(read_file("/proc/self/io")->substr(sizeof "rchar:")); };
  const uint64_t before = bytes_read();
  reader.select_time(25'000, 25'002);
  EXPECT_EQ(remaining_ids(reader), (Ids{25'000, 25'001, 25'002}));
  EXPECT_LT(bytes_read() - before, 2'500'000);
}

}  // namespace
}  // namespace weft
