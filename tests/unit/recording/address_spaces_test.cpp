#include "capture/stacks/address_spaces.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>

namespace weft::capture {
namespace {

class AddressSpacesTest : public testing::Test {
 protected:
  const uint32_t pid = ::getpid();
  const uint64_t own_code = reinterpret_cast<uintptr_t>(&read_mappings);
  CodeFiles files;
  AddressSpaces spaces{files};
};

TEST_F(AddressSpacesTest, AChildKeepsWhatItsParentHadAtTheFork) {
  spaces.add(pid, {.begin = 0x1000, .end = 0x2000, .since_ns = 1});
  spaces.fork(pid, pid + 1, 5);
  spaces.start_empty(pid);
  EXPECT_EQ(spaces.find(pid)->find(0x1000), nullptr);
  EXPECT_EQ(spaces.find(pid + 1)->find(0x1000)->since_ns, 5U);
  spaces.erase(pid + 1);
  EXPECT_EQ(spaces.find(pid + 1), nullptr);
}

TEST_F(AddressSpacesTest, ProcPrevailsOnlyOverWhatIsDoubted) {
  spaces.add(pid, {.begin = 0x1000, .end = UINT64_MAX, .path = "/earlier"});
  EXPECT_FALSE(spaces.add_from_proc(pid, 1));
  EXPECT_EQ(spaces.find(pid)->find(own_code)->path, "/earlier");
  spaces.doubt(pid);
  EXPECT_TRUE(spaces.add_from_proc(pid, 2));
  EXPECT_EQ(spaces.find(pid)->find(own_code)->path, std::filesystem::read_symlink("/proc/self/exe"));
  EXPECT_FALSE(spaces.is_doubted(pid));
}

TEST_F(AddressSpacesTest, AReplacedFileIsSoughtWhileItsProcessLives) {
  const std::string path = "replaced_code." + std::to_string(pid);
  std::ofstream(path) << "old";
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  void* const code = ::mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  std::filesystem::remove(path);
  ASSERT_NE(code, MAP_FAILED);
  std::ofstream(path) << "new";
  spaces.add_from_proc(pid, 1);
  std::filesystem::remove(path);
  ::munmap(code, 1);
  EXPECT_TRUE(spaces.find(pid)->find(reinterpret_cast<uintptr_t>(code))->was_sought);
}

}  // namespace
}  // namespace weft::capture
