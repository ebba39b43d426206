#include "capture/bpf/sample_governor.hpp"

#include <gtest/gtest.h>

namespace weft::capture {
namespace {

TEST(SampleGovernor, FindsOnlyALastingLoadOnOneCpuBusy) {
  constexpr uint64_t millisecond_ns = 1'000'000;
  SampleGovernor governor;
  uint64_t now_ns = 1000 * millisecond_ns;
  const auto is_busy_after = [&](int rounds, uint32_t cpu_count, uint64_t running_ms) {
    bool is_busy = false;
    for (int round = 0; round < rounds; ++round) {
      for (uint32_t cpu = 0; cpu < cpu_count; ++cpu) governor.add_sample(cpu, running_ms * millisecond_ns);
      is_busy = governor.is_busy_at(now_ns += 50 * millisecond_ns);
    }
    return is_busy;
  };
  EXPECT_FALSE(is_busy_after(100, 64, 15));
  EXPECT_FALSE(is_busy_after(1, 1, 50));
  EXPECT_TRUE(is_busy_after(1, 1, 50));
  EXPECT_TRUE(is_busy_after(100, 1, 50));
  EXPECT_TRUE(is_busy_after(2, 1, 0));
  EXPECT_FALSE(is_busy_after(2, 1, 0));
}

}  // namespace
}  // namespace weft::capture
