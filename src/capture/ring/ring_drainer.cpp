#include "capture/ring/ring_drainer.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "formats/ctf_writer/tsdl.hpp"

namespace weft::capture {
namespace {

/// No other thread can run between two events that are this close, so such runs need no merging.
constexpr uint64_t dense_ns = 500;
constexpr uint64_t longest_round_ns = 4'000'000;

/// A writer with less waiting is not worth a job.
constexpr uint32_t min_job_bytes = 256 * 1024;
/// About a millisecond's work. Slices adapt, so that the busiest writer fills from a quarter to all of a job.
constexpr uint64_t max_job_bytes = uint64_t{2} << 20;
constexpr uint64_t shortest_slice_ns = 100'000;
constexpr uint64_t longest_slice_ns = 100'000'000;
constexpr size_t jobs_per_worker = 4;

}  // namespace

void RingDrainer::drain(std::vector<SlotReader*>& ready) {
  const uint64_t deadline_ns = monotonic_ns() + longest_round_ns;
  while (!ready.empty() && monotonic_ns() < deadline_ns) {
    const bool shares_work = is_behind_ && workers_.size() > 1;
    merge(ready, shares_work ? drain_busy_writers(ready) : UINT64_MAX, deadline_ns);
  }
  is_behind_ = !ready.empty();
}

void RingDrainer::merge(std::vector<SlotReader*>& ready, uint64_t until_ns, uint64_t deadline_ns) {
  const auto is_later = [](const SlotReader* left, const SlotReader* right) {
    return left->next_ns() > right->next_ns();
  };
  std::ranges::make_heap(ready, is_later);
  for (size_t turn = 1; !ready.empty() && ready.front()->next_ns() <= until_ns; ++turn) {
    if (turn % 16 == 0 && monotonic_ns() >= deadline_ns) return;
    std::ranges::pop_heap(ready, is_later);
    const uint64_t limit_ns = ready.size() > 1 ? ready.front()->next_ns() : UINT64_MAX;
    if (ready.back()->write_some(router_, buffers_[0], limit_ns, router_.pairs_keys() ? 0 : dense_ns)) {
      std::ranges::push_heap(ready, is_later);
    } else {
      ready.pop_back();
    }
  }
}

void RingDrainer::plan_jobs(std::vector<SlotReader*>& ready, uint64_t until_ns) {
  jobs_.clear();
  const auto others = std::ranges::partition(ready, [&](const SlotReader* reader) {
    return reader->waiting_bytes() >= min_job_bytes && reader->next_ns() <= until_ns &&
           reader->direct_sink() != nullptr;
  });
  const std::span busy(ready.begin(), others.begin());
  uint64_t budget_bytes = UINT64_MAX;
  for (const SlotReader* reader : busy)
    budget_bytes = std::min(budget_bytes, reader->direct_sink()->max_lent_bytes());
  const size_t count =
      std::min({busy.size(), jobs_per_worker * workers_.size(), budget_bytes / min_job_bytes});
  if (count < 2) return;
  std::ranges::sort(busy, std::greater(), &SlotReader::waiting_bytes);
  const uint64_t job_bytes = std::min(max_job_bytes, budget_bytes / count);
  // A job can overshoot by an event, and pad a block.
  const uint64_t total_bytes = count * (job_bytes + 2 * ctf_writer::block_bytes);
  for (SlotReader* reader : busy.first(count)) {
    ctf_writer::EventSink& sink = *reader->direct_sink();
    if (auto* const stream = sink.lend_stream(reader->origin().tid, reader->next_ns(), total_bytes))
      jobs_.push_back({reader, {&sink, stream, job_bytes}});
  }
}

uint64_t RingDrainer::drain_busy_writers(std::vector<SlotReader*>& ready) {
  uint64_t until_ns = std::ranges::min(ready, {}, &SlotReader::next_ns)->next_ns() + slice_ns_;
  plan_jobs(ready, until_ns);
  if (jobs_.empty()) return UINT64_MAX;
  workers_.run(jobs_.size(), [&](size_t index, size_t worker) {
    Job& job = jobs_[index];
    job.has_more = job.reader->write_alone(job.loan, buffers_[worker], until_ns);
  });

  uint64_t most_bytes = 0;
  for (const auto& [reader, loan, has_more] : jobs_) {
    most_bytes = std::max(most_bytes, loan.written_bytes);
    loan.sink->take_back(*loan.stream);
    for (const ctf_writer::Loss& loss : loan.losses) loan.sink->add_loss(loss);
    if (!has_more) std::erase(ready, reader);
    if (has_more && loan.written_bytes >= loan.max_bytes)
      until_ns = std::min(until_ns, reader->next_ns() - 1);
  }
  const uint64_t job_bytes = jobs_[0].loan.max_bytes;
  if (most_bytes >= job_bytes) slice_ns_ = std::max(slice_ns_ / 2, shortest_slice_ns);
  if (most_bytes < job_bytes / 4) slice_ns_ = std::min(slice_ns_ * 2, longest_slice_ns);
  return until_ns;
}

}  // namespace weft::capture
