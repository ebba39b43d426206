#include "capture/probes/open_calls.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace weft::capture {

OpenCalls::Frame& OpenCalls::frame_for(const Key& key, uint64_t return_address) {
  // Calls that never end must not fill the memory, so the older half is dropped.
  constexpr size_t max_frames = size_t{1} << 19;
  if (frames_.size() == max_frames) {
    std::vector<uint64_t> numbers;
    numbers.reserve(max_frames);
    for (const auto& [other, frame] : frames_) numbers.push_back(frame.number);
    const auto middle = numbers.begin() + max_frames / 2;
    std::ranges::nth_element(numbers, middle);
    std::erase_if(frames_, [&](const auto& entry) { return entry.second.number < *middle; });
  }
  Frame& frame = frames_[key];
  if (frame.return_address != return_address) frame = {return_address};
  frame.number = frame_count_++;
  return frame;
}

bool OpenCalls::begin(const Key& key, uint64_t return_address) {
  Frame& frame = frame_for(key, return_address);
  frame.is_open = true;
  return !std::exchange(frame.is_jumping, false);
}

/// The call may have begun before the recording did.
void OpenCalls::loop_jump(const Key& key, uint64_t return_address) {
  frame_for(key, return_address).is_jumping = true;
}

void OpenCalls::tail_jump(const Key& key) {
  if (const auto found = frames_.find(key); found != frames_.end())
    found->second.is_jumping = found->second.is_open;
}

void OpenCalls::tail_entry(const Key& key) {
  if (const auto found = frames_.find(key); found != frames_.end())
    found->second.is_open = std::exchange(found->second.is_jumping, false);
}

bool OpenCalls::end(const Key& key, uint64_t return_address) {
  const auto found = frames_.find(key);
  if (found == frames_.end()) return false;
  Frame& frame = found->second;
  const bool was_open = std::exchange(frame.is_open, false) && frame.return_address == return_address;
  if (!frame.has_call_site || frame.return_address != return_address) frames_.erase(found);
  return was_open;
}

bool OpenCalls::unfollowed_jump(const Key& key, uint64_t return_address) {
  if (!end(key, return_address)) return false;
  const auto watched = frames_.find(key);
  if (watched != frames_.end()) ++watched->second.pending_count;
  return watched == frames_.end();
}

void OpenCalls::call_site(const Key& key, uint64_t return_address) {
  Frame& frame = frame_for(key, return_address);
  frame = {.return_address = return_address, .number = frame.number, .has_call_site = true};
}

size_t OpenCalls::call_site_return(const Key& key) {
  const auto node = frames_.extract(key);
  return node ? node.mapped().pending_count : 0;
}

}  // namespace weft::capture
