#include "reader/merger.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

namespace weft::reader {
namespace {

/// A record's time, its stream and its place there.
using Place = std::tuple<int64_t, size_t, uint64_t>;

class ListedStream final : public model::Stream {
 public:
  ListedStream(const model::Trace& owner, std::vector<int64_t> times, size_t batch_size)
      : Stream(owner), times_(std::move(times)), batch_size_(batch_size) {}

  void start(const model::Request& request) override {
    is_reverse_ = request.reverse;
    done_ = 0;
  }
  bool read(model::Batch& batch) override {
    const size_t count = std::min(batch_size_, times_.size() - done_);
    const size_t first = is_reverse_ ? times_.size() - done_ - count : done_;
    for (size_t index = first; index < first + count; ++index)
      batch.records.push_back({.time_ns = times_[index], .position = index});
    done_ += count;
    return done_ < times_.size();
  }

 private:
  std::vector<int64_t> times_;
  size_t batch_size_, done_ = 0;
  bool is_reverse_ = false;
};

template <typename T>
T any_below(T end) {
  return *rc::gen::resize(100, rc::gen::inRange<T>(0, end));
}

TEST(Merger, GivesTheSortedOrderInBothDirectionsAndAcrossARestart) {
  EXPECT_TRUE(rc::check([] {
    const model::Trace trace;
    std::deque<ListedStream> streams;
    std::vector<Merger::Input> inputs;
    std::vector<Place> expected;
    for (size_t stream = 0, count = any_below<size_t>(9); stream < count; ++stream) {
      std::vector<int64_t> times(any_below<size_t>(700));
      const int64_t longest_step = any_below<int64_t>(20);
      int64_t time = *rc::gen::element<int64_t>(INT64_MIN, -50, 0, 0, 0, INT64_MAX - 50);
      for (size_t index = 0; index < times.size(); ++index) {
        times[index] = time = shift_time(time, any_below(longest_step + 1));
        expected.emplace_back(time, stream, index);
      }
      inputs.push_back({&streams.emplace_back(trace, times, 1 + any_below<size_t>(400)), stream});
    }
    const bool reverse = *rc::gen::arbitrary<bool>();
    std::ranges::sort(expected);
    if (reverse) std::ranges::reverse(expected);

    Merger merger([](const Warning&, size_t) {});
    merger.start(inputs, {.reverse = reverse}, std::nullopt);
    const size_t restart_at = any_below(expected.size() + 1);
    std::vector<Place> found;
    while (const Record* const record = merger.next()) {
      found.emplace_back(record->time_ns, merger.input().trace, record->position);
      if (found.size() == restart_at) merger.start(inputs, {.reverse = reverse}, merger.mark());
    }
    RC_ASSERT(found == expected);
  }));
}

}  // namespace
}  // namespace weft::reader
