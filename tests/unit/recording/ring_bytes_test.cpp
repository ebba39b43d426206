// The quick versions that the ring's two sides use, against the plain ones.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "capture/ring/counter_clock.hpp"
#include "runtime/fast_bytes.hpp"

namespace weft {
namespace {

TEST(TextLength, IsStrnlensUpToTheEndOfAPage) {
  const size_t page_bytes = ::sysconf(_SC_PAGESIZE);
  auto* const page = static_cast<char*>(
      ::mmap(nullptr, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  char* const end = page + page_bytes;
  ASSERT_EQ(::mprotect(end, page_bytes, PROT_NONE), 0);
  for (size_t size = 0; size < 70; ++size) {
    char* const text = end - size;
    for (size_t length = 0; length <= size; ++length) {
      std::fill(text, end, 'x');
      if (length < size) text[length] = '\0';
      for (size_t bound = 0; bound <= (length < size ? 100 : size); ++bound)
        ASSERT_EQ(runtime::text_length(text, bound), std::min(length, bound)) << size << " before the end";
    }
  }
  ::munmap(page, 2 * page_bytes);
}

TEST(ShortSegment, GivesTheTimesOfTheWholeOne) {
  std::mt19937_64 chance(1);
  for (int round = 0; round < 10'000; ++round) {
    const capture::ClockSegment whole = {chance() >> 8, uint64_t{1} << 40, chance() >> 8, chance() >> 26};
    const uint64_t first = whole.first_reading + chance() % whole.reading_count;
    const capture::ShortSegment part(whole, first);
    ASSERT_TRUE(part.covers(first) && !part.covers(first - 1));
    for (uint64_t step = chance() >> 20; step != 0; step /= 2) {
      if (!part.covers(first + step)) continue;
      ASSERT_TRUE(whole.covers(first + step));
      ASSERT_EQ(part.to_ns(first + step), whole.to_ns(first + step));
    }
  }
}

}  // namespace
}  // namespace weft
