#include "base/worker_pool.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <stdexcept>

namespace weft {
namespace {

TEST(WorkerPool, RunsEachJobOnceAndNoWorkerTwiceAtOnce) {
  WorkerPool pool(4);
  std::vector<std::atomic<int>> running(pool.size());
  for (size_t count = 0; count < 200; ++count) {
    std::vector<int> runs(count);
    pool.run(count, [&](size_t job, size_t worker) {
      EXPECT_EQ(++running.at(worker), 1);
      ++runs[job];
      --running[worker];
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(WorkerPool, PassesOnAnExceptionFromAnotherThreadAndGoesOn) {
  WorkerPool pool(3);
  std::latch all_running(3);
  const auto fail_on_one = [&](size_t, size_t worker) {
    all_running.arrive_and_wait();
    if (worker == 2) throw std::range_error("failed");
  };
  EXPECT_THROW(pool.run(3, fail_on_one), std::range_error);
  std::atomic<int> count = 0;
  pool.run(5, [&](size_t, size_t) { ++count; });
  EXPECT_EQ(count, 5);
}

}  // namespace
}  // namespace weft
