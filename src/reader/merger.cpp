#include "reader/merger.hpp"

#include <algorithm>

#include "reader/batch_hook.hpp"

namespace weft::reader {
namespace {

/// `mask` is all ones or 0. The compiler would make a branch of the conditional operator.
template <typename T>
T* choose(uintptr_t mask, T* if_set, T* if_clear) {
  const auto other = reinterpret_cast<uintptr_t>(if_clear);
  return reinterpret_cast<T*>(other ^ ((reinterpret_cast<uintptr_t>(if_set) ^ other) & mask));
}

}  // namespace

int64_t shift_time(int64_t time_ns, int64_t offset_ns) {
  if (time_ns == INT64_MIN || time_ns == INT64_MAX) return time_ns;
  int64_t sum = 0;
  if (!__builtin_add_overflow(time_ns, offset_ns, &sum)) return sum;
  return offset_ns > 0 ? INT64_MAX : INT64_MIN;
}

model::Request Merger::Input::own_request(model::Request request) const {
  request.begin_ns = shift_time(request.begin_ns, -offset_ns);
  request.end_ns = shift_time(request.end_ns, -offset_ns);
  return request;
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
  heap_.clear();
  lanes_.resize(inputs.size());
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    lane.input = inputs[mirror(index)];
    if (!lane.input.is_enabled) continue;
    const model::Request own = lane.input.own_request(request);
    index < resumed_count ? lane.input.stream->resume(own) : lane.input.stream->start(own);
    lane.has_more = true;
    lane.is_catching_up = after_.has_value();
    if (refill(index)) heap_.push_back({key_of(*lane.next), index});
  }
  std::sort(heap_.begin(), heap_.end());
}

std::optional<Merger::Mark> Merger::mark() const {
  if (next_ == nullptr) return after_;
  const auto [record, lane] = next_[-1];
  return Mark{record->time_ns, mirror(lane - lanes_.data()), record->position, record->type};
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

bool Merger::pick_more() {
  const auto first_is_spent = [&] { return lanes_[heap_[0].lane].is_spent(); };
  if (!heap_.empty() && first_is_spent()) {
    if (!refill(heap_[0].lane)) {
      lanes_[heap_[0].lane].batch = {};
      heap_[0] = heap_.back();
      heap_.pop_back();
    }
    if (!heap_.empty()) sift_down(0);
  }
  if (heap_.empty()) {
    next_ = end_ = nullptr;
    return false;
  }
  Pick* out = pick_from_first(picks_.data());
  while (out != picks_.end() && !first_is_spent()) out = pick_from_first_two(out);
  next_ = picks_.data();
  end_ = out;
  return true;
}

Merger::Pick* Merger::pick_from_first(Pick* out) {
  const size_t index = heap_[0].lane;
  Lane& lane = lanes_[index];
  const Head limit = std::min(head_at(1), head_at(2));
  const Record* at = lane.next;
  const Record* const end = at + std::min(lane.end - at, picks_.end() - out);
  do {
    *out++ = {at++, &lane};
  } while (at != end && Head{key_of(*at), index} < limit);
  lane.next = at;
  sift_down(0);
  return out;
}

Merger::Pick* Merger::pick_from_first_two(Pick* out) {
  const size_t second = head_at(2) < heap_[1] ? 2 : 1;
  const Head limit = std::min({head_at(3 - second), head_at(2 * second + 1), head_at(2 * second + 2)});
  const size_t left_index = std::min(heap_[0].lane, heap_[second].lane);
  const size_t right_index = std::max(heap_[0].lane, heap_[second].lane);
  Lane &left_lane = lanes_[left_index], &right_lane = lanes_[right_index];
  const Record *left = left_lane.next, *right = right_lane.next;
  const Record *const left_end = left_lane.end, *const right_end = right_lane.end;
  const int64_t flip = flip_;
  do {
    const int64_t left_key = left->time_ns ^ flip, right_key = right->time_ns ^ flip;
    const uintptr_t takes_right = -uintptr_t{right_key < left_key};
    if (std::min(left_key, right_key) >= limit.key && limit < Head{left_key, left_index} &&
        limit < Head{right_key, right_index}) {
      break;
    }
    *out++ = {choose(takes_right, right, left), choose(takes_right, &right_lane, &left_lane)};
    left = choose(takes_right, left, left + 1);
    right = choose(takes_right, right + 1, right);
  } while (out != picks_.end() && left != left_end && right != right_end);
  left_lane.next = left;
  right_lane.next = right;
  sift_down(second);
  sift_down(0);
  return out;
}

/// After the lane at that place in the heap has moved on.
void Merger::sift_down(size_t place) {
  const Lane& lane = lanes_[heap_[place].lane];
  const Head moved = {key_of(lane.next[lane.is_spent() ? -1 : 0]), heap_[place].lane};
  for (size_t child = 2 * place + 1; child < heap_.size(); child = 2 * place + 1) {
    if (head_at(child + 1) < heap_[child]) ++child;
    if (moved < heap_[child]) break;
    heap_[place] = heap_[child];
    place = child;
  }
  heap_[place] = moved;
}

}  // namespace weft::reader
