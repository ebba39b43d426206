#include "formats/perfdata/streams.hpp"

#include <algorithm>

#include "formats/perfdata/limits.hpp"

namespace weft::perfdata {
namespace {

constexpr size_t batch_records = 256;
/// The chunks that one batch uses up are held until the next.
constexpr size_t batch_chunks = 4;

constexpr auto is_later = [](const auto& left, const auto& right) { return left->key > right->key; };

}  // namespace

MergedStream::Key MergedStream::key_of(int64_t time_ns, uint64_t position) const {
  return is_reverse_ ? Key(~time_ns, ~position) : Key(time_ns, position);
}

MergedStream::Key MergedStream::first_key(const Chunk& chunk) const {
  return is_reverse_ ? key_of(chunk.last_ns, chunk.position() + chunk.size)
                     : key_of(chunk.first_ns, chunk.position());
}

void MergedStream::start(const model::Request& request) {
  decoder_.start(request);
  is_reverse_ = request.reverse;
  heap_.clear();
  held_bytes_ = 0;
  waiting_.clear();
  for (const Chunk& chunk : recording_.chunks) {
    if (chunk.last_ns >= request.begin_ns && chunk.first_ns <= request.end_ns) waiting_.push_back(&chunk);
  }
  std::ranges::sort(waiting_, std::greater(), [&](const Chunk* chunk) { return first_key(*chunk); });
}

void MergedStream::hold(std::unique_ptr<Held> held) {
  const model::Record& record = held->batch.records[held->next];
  held->key = key_of(record.time_ns, record.position);
  heap_.push_back(std::move(held));
  std::ranges::push_heap(heap_, is_later);
}

void MergedStream::load_due_chunks(model::Batch& batch) {
  while (!waiting_.empty() && (heap_.empty() || first_key(*waiting_.back()) < heap_[0]->key)) {
    if (held_bytes_ > max_sorted_bytes) {
      if (batch.warnings.empty())
        batch.warnings.push_back(
            {path, {}, "its records are too far out of order to be sorted, so time goes backwards", true});
      return;
    }
    if (spare_.empty()) spare_.push_back(std::make_unique<Held>());
    Held& held = *spare_.back();
    held.batch.clear();
    held.next = 0;
    decoder_.decode(*waiting_.back(), held.batch);
    waiting_.pop_back();
    batch.warnings.insert(batch.warnings.end(), held.batch.warnings.begin(), held.batch.warnings.end());
    if (held.batch.records.empty()) continue;
    if (is_reverse_) std::ranges::reverse(held.batch.records);
    held_bytes_ += held.batch.arena.used_bytes();
    hold(std::move(spare_.back()));
    spare_.pop_back();
  }
}

bool MergedStream::read(model::Batch& batch) {
  std::ranges::move(spent_, std::back_inserter(spare_));
  spent_.clear();
  while (batch.records.size() < batch_records && spent_.size() < batch_chunks) {
    load_due_chunks(batch);
    if (heap_.empty()) break;
    std::ranges::pop_heap(heap_, is_later);
    std::unique_ptr<Held> held = std::move(heap_.back());
    heap_.pop_back();
    batch.records.push_back(held->batch.records[held->next]);
    if (++held->next < held->batch.records.size()) {
      hold(std::move(held));
    } else {
      held_bytes_ -= held->batch.arena.used_bytes();
      spent_.push_back(std::move(held));
    }
  }
  if (is_reverse_) std::ranges::reverse(batch.records);
  return !heap_.empty() || !waiting_.empty();
}

void LossStream::start(const model::Request& request) {
  request_ = request;
  given_count_ = 0;
}

bool LossStream::read(model::Batch& batch) {
  const size_t count = std::min(losses_.size() - given_count_, batch_records);
  const size_t first = request_.reverse ? losses_.size() - given_count_ - count : given_count_;
  for (size_t index = first; index < first + count; ++index)
    batch.add_loss(losses_[index].end_ns, index, losses_[index]);
  given_count_ += count;
  return given_count_ < losses_.size();
}

}  // namespace weft::perfdata
