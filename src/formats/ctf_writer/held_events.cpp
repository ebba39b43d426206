#include "formats/ctf_writer/held_events.hpp"

#include <algorithm>
#include <utility>

namespace weft::ctf_writer {
namespace {

constexpr size_t held_block_bytes = size_t{64} * 1024;
/// Blocks are used again, since fresh memory costs a page fault for every 4 KiB.
constexpr size_t max_spare_blocks = 256;

}  // namespace

void HeldEvents::open_run(const Origin& origin, uint64_t time_ns, size_t size) {
  close_run();
  reserve(size);
  open_ = {.origin = origin,
           .begin_ns = time_ns,
           .earliest_ns = time_ns,
           .events = room_.position,
           .block = first_block_ + blocks_.size() - 1};
  room_.latest_ns = time_ns;
  events_before_run_ = room_.event_count;
  is_open_ = true;
}

void HeldEvents::close_run() {
  if (!std::exchange(is_open_, false) || room_.event_count == events_before_run_) return;
  open_.event_count = static_cast<uint32_t>(room_.event_count - events_before_run_);
  open_.end_ns = room_.latest_ns;
  latest_ns_ = std::max(latest_ns_, open_.end_ns);
  for (auto earlier = runs_.rbegin(); earlier != runs_.rend() && earlier->earliest_ns > open_.begin_ns;
       ++earlier)
    earlier->earliest_ns = open_.begin_ns;
  runs_.push_back(open_);
}

void HeldEvents::reserve(size_t size) {
  if (size <= static_cast<size_t>(room_.end - room_.position)) return;
  if (size <= held_block_bytes && !spare_blocks_.empty()) {
    blocks_.push_back(std::move(spare_blocks_.back()));
    spare_blocks_.pop_back();
  } else {
    size = std::max(size, held_block_bytes);
    blocks_.push_back({std::make_unique_for_overwrite<std::byte[]>(size + slack_bytes), size});
  }
  block_bytes_ += blocks_.back().size_bytes;
  room_.position = blocks_.back().bytes.get();
  room_.end = room_.position + blocks_.back().size_bytes;
}

/// They lie in the run's own block or a later one, so they last as long as the run.
void HeldEvents::add_numbers(Run& run) {
  const size_t size = run.event_count * sizeof(uint64_t);
  reserve(size + alignof(uint64_t));
  room_.position += -reinterpret_cast<uintptr_t>(room_.position) % alignof(uint64_t);
  run.numbers = reinterpret_cast<uint64_t*>(room_.position);
  room_.position += size;
}

void HeldEvents::drop_done_runs() {
  for (; !runs_.empty() && runs_.front().is_done; runs_.pop_front()) ++first_run_;
  const uint64_t needed_block = !runs_.empty() ? runs_.front().block : is_open_ ? open_.block : UINT64_MAX;
  for (; first_block_ < needed_block && blocks_.size() > 1; blocks_.pop_front(), ++first_block_) {
    block_bytes_ -= blocks_.front().size_bytes;
    if (blocks_.front().size_bytes == held_block_bytes && spare_blocks_.size() < max_spare_blocks)
      spare_blocks_.push_back(std::move(blocks_.front()));
  }
}

}  // namespace weft::ctf_writer
