#include "reader/merger.hpp"

#include <algorithm>

#include "reader/batch_hook.hpp"

namespace weft::reader {

int64_t shift_time(int64_t time_ns, int64_t offset_ns) {
  if (time_ns == INT64_MIN || time_ns == INT64_MAX) return time_ns;
  int64_t sum = 0;
  if (!__builtin_add_overflow(time_ns, offset_ns, &sum)) return sum;
  return offset_ns > 0 ? INT64_MAX : INT64_MIN;
}

void Merger::start(const std::vector<Input>& inputs, const model::Request& request,
                   const std::optional<Mark>& after) {
  flip_ = request.reverse ? -1 : 0;
  after_ = after;
  model::Request narrowed = request;
  if (after && request.reverse) narrowed.end_ns = std::min(request.end_ns, after->time_ns);
  if (after && !request.reverse) narrowed.begin_ns = std::max(request.begin_ns, after->time_ns);
  start_lanes(inputs, narrowed, 0);
}

int64_t Merger::resume(const std::vector<Input>& inputs, const model::Request& request) {
  after_.reset();
  start_lanes(inputs, request, lanes_.size());
  for (const Head& head : heap_) {
    if (lanes_[head.lane].next->type != nullptr) return head.key;
  }
  return INT64_MAX;
}

void Merger::start_lanes(const std::vector<Input>& inputs, const model::Request& request,
                         size_t resumed_count) {
  next_ = end_ = nullptr;
  stream_ = nullptr;
  heap_.clear();
  lanes_.resize(inputs.size());
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    lane.input = inputs[mirror(index)];
    if (!lane.input.is_enabled) continue;
    model::Request own = request;
    own.begin_ns = shift_time(own.begin_ns, -lane.input.offset_ns);
    own.end_ns = shift_time(own.end_ns, -lane.input.offset_ns);
    index < resumed_count ? lane.input.stream->resume(own) : lane.input.stream->start(own);
    lane.has_more = true;
    lane.is_catching_up = after_.has_value();
    if (refill(index)) heap_.push_back({key_of(*lane.next), index});
  }
  std::sort(heap_.begin(), heap_.end());
}

std::optional<Merger::Mark> Merger::mark() const {
  if (stream_ == nullptr) return after_;
  const Record& latest = next_[-1];
  return Mark{latest.time_ns, mirror(heap_[0].lane), latest.position, latest.type};
}

bool Merger::refill(size_t index) {
  Lane& lane = lanes_[index];
  std::vector<Record>& records = lane.batch.records;
  while (lane.has_more) {
    BatchHook::call();
    lane.batch.clear();
    lane.has_more = lane.input.stream->read(lane.batch);
    for (const Warning& warning : lane.batch.warnings) warn_(warning, lane.input.trace);
    if (lane.input.offset_ns != 0) {
      for (Record& record : records) record.time_ns = shift_time(record.time_ns, lane.input.offset_ns);
    }
    if (flip_ != 0) std::reverse(records.begin(), records.end());
    lane.next = records.data();
    lane.end = lane.next + records.size();
    if (lane.is_catching_up) catch_up(index);
    if (lane.next != lane.end) return true;
  }
  return false;
}

void Merger::catch_up(size_t index) {
  Lane& lane = lanes_[index];
  const Head mark{after_->time_ns ^ flip_, mirror(after_->input)};
  for (; lane.is_catching_up && lane.next != lane.end; ++lane.next) {
    if (mark < Head{key_of(*lane.next), index}) {
      lane.is_catching_up = false;
      return;
    }
    lane.is_catching_up = index != mark.lane || key_of(*lane.next) != mark.key ||
                          lane.next->position != after_->position || lane.next->type != after_->type;
  }
}

const Record* Merger::switch_stream() {
  if (stream_ != nullptr) {
    Head moved = heap_[0];
    Lane& left = lanes_[moved.lane];
    left.next = next_;
    if (next_ != end_ || refill(moved.lane)) [[likely]] {
      moved.key = key_of(*left.next);
    } else {
      left.batch = {};
      moved = heap_.back();
      heap_.pop_back();
    }
    const size_t size = heap_.size();
    size_t hole = 0;
    for (size_t child = 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && heap_[child + 1] < heap_[child]) ++child;
      if (moved < heap_[child]) break;
      heap_[hole] = heap_[child];
      hole = child;
    }
    if (size != 0) heap_[hole] = moved;
  }
  if (heap_.empty()) {
    next_ = end_ = nullptr;
    stream_ = nullptr;
    return nullptr;
  }

  bound_ = INT64_MAX;
  if (heap_.size() > 1) {
    const Head& runner_up = heap_[heap_.size() > 2 && heap_[2] < heap_[1] ? 2 : 1];
    // If the runner-up would win a tie, its key is larger than the top's, so this cannot wrap around.
    bound_ = runner_up.key - (runner_up.lane < heap_[0].lane ? 1 : 0);
  }
  const Lane& lane = lanes_[heap_[0].lane];
  stream_ = lane.input.stream;
  next_ = lane.next + 1;
  end_ = lane.end;
  return lane.next;
}

}  // namespace weft::reader
