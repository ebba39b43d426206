#include "capture/perf/merge.hpp"

#include <algorithm>

namespace weft::capture {

Merge::Merge(Processes& processes, Output& output) : processes_(processes), output_(output) {
  for (PerfRing& ring : processes.rings()) inputs_.push_back({&ring, nullptr});
}

void Merge::add(PerfChannel& channel, SampleWriter& writer) {
  for (PerfRing& ring : channel.rings()) inputs_.push_back({&ring, &writer});
}

std::vector<int> Merge::descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(inputs_.size());
  for (const Input& input : inputs_) descriptors.push_back(input.ring->descriptor());
  return descriptors;
}

void Merge::Input::peek() {
  const std::span<const std::byte> record = ring->front();
  time_ns = record.empty()      ? UINT64_MAX
            : writer != nullptr ? SampleWriter::time_of(record)
                                : Processes::time_of(record);
}

bool Merge::write_until(uint64_t horizon_ns, size_t max_records) {
  for (Input& input : inputs_) {
    input.ring->refresh();
    input.peek();
  }
  const auto is_later = [](const Input& left, const Input& right) { return left.time_ns > right.time_ns; };
  std::ranges::make_heap(inputs_, is_later);
  size_t count = 0;
  for (; count < max_records && inputs_.front().time_ns < horizon_ns; ++count) {
    std::ranges::pop_heap(inputs_, is_later);
    Input& input = inputs_.back();
    const std::span<const std::byte> record = input.ring->front();
    if (input.writer == nullptr) {
      if (filter_ == nullptr || filter_->admit_task_record(record, input.time_ns))
        processes_.apply(record, input.time_ns, output_);
    } else if (filter_ == nullptr || filter_->admit_event_record(input.ring->cpu(), record)) {
      input.writer->write(input.ring->cpu(), record);
    }
    input.ring->pop();
    // Records with stacks are so large that the kernel needs their room back soon.
    if (count % 32 == 31) input.ring->release();
    input.peek();
    std::ranges::push_heap(inputs_, is_later);
  }
  for (Input& input : inputs_) input.ring->release();
  return count < max_records;
}

}  // namespace weft::capture
