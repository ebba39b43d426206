#include "capture/ring/spill_reader.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "capture/ring/slot_bytes.hpp"

namespace weft::capture {
namespace {

class Spill : public testing::Test {
 protected:
  static Descriptor make_file() {
    Descriptor file(::memfd_create("spill", MFD_ALLOW_SEALING));
    ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK);
    return file;
  }
  static std::string entry(uint32_t tid, const std::string& description, const std::string& record) {
    const wire::SpillHeader header = {static_cast<uint32_t>(description.size()),
                                      static_cast<uint32_t>(record.size()), 1, tid};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) + description + record;
  }
  bool add(std::string_view bytes) {
    EXPECT_EQ(::write(file.get(), bytes.data(), bytes.size()), std::ssize(bytes));
    return reader.copy_to(*ring);
  }
  std::string bytes_of(uint32_t slot) const {
    SlotBytes bytes(*ring, slot);
    EXPECT_TRUE(bytes.refresh());
    std::string all(bytes.available(), '\0');
    EXPECT_TRUE(bytes.read(all.data(), bytes.available()));
    return all;
  }

  Descriptor file = make_file();
  SpillReader reader{Descriptor(::dup(file.get()))};
  std::unique_ptr<SharedRing> ring = SpillReader::make_ring();
};

TEST_F(Spill, GivesEachThreadItsRecordsHoweverTheFileGrows) {
  std::mt19937 random(1);
  std::string all;
  std::string expected[3];
  for (uint32_t index = 0; index < 300; ++index) {
    std::string record(wire::record_header_bytes + random() % 40'000, static_cast<char>(index));
    record.replace(0, sizeof(uint32_t), sizeof(uint32_t), '\0');
    all += entry(index % 3, std::to_string(index % 7), record);
    store(reinterpret_cast<std::byte*>(record.data()), index % 7 << wire::tag_site_shift);
    expected[index % 3] += record;
  }
  for (std::string_view rest = all; !rest.empty();) {
    const size_t count = std::min<size_t>(rest.size(), random() % 100'000);
    ASSERT_TRUE(add(rest.substr(0, count)));
    rest.remove_prefix(count);
  }
  for (uint32_t thread = 0; thread < 3; ++thread) EXPECT_TRUE(bytes_of(thread + 1) == expected[thread]);
  EXPECT_FALSE(reader.is_closed());
  file.reset();
  EXPECT_TRUE(reader.is_closed());
}

TEST_F(Spill, CountsWhatFindsNoSlotOrSite) {
  const std::string record(wire::record_header_bytes, '\0');
  std::string all = entry(0, std::string(1 << 20, 'x'), record);
  for (uint32_t tid = 0; tid < wire::max_slots + 4; ++tid) all += entry(tid, "site", record);
  EXPECT_TRUE(add(all));
  EXPECT_EQ(ring->view().slot(wire::shared_slot).lost, 6U);
}

TEST_F(Spill, StopsAtACorruptEntry) {
  const std::string record(wire::record_header_bytes, '\0');
  EXPECT_FALSE(add(entry(1, "site", record) + entry(1, "site", "short")));
  add(entry(1, "site", record));
  EXPECT_EQ(bytes_of(1), record);
}

TEST(SpillReader, RefusesAnotherKindOfFile) {
  EXPECT_THROW(SpillReader(Descriptor(::open("/dev/null", O_RDONLY))), Error);
}

}  // namespace
}  // namespace weft::capture
