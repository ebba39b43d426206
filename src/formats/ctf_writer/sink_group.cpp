#include "formats/ctf_writer/sink_group.hpp"

#include <fmt/core.h>

namespace weft::ctf_writer {
namespace {

constexpr uint64_t generations_per_trace = 8;
/// The trace's size is updated only when a stream writes. So streams write early, and some room is kept for
/// what they hold.
uint64_t write_bytes_within(uint64_t max_bytes) { return max_bytes / 4096; }
uint64_t overshoot_bytes(uint64_t max_bytes) { return std::max(uint64_t{256} * 1024, max_bytes / 32); }

}  // namespace

SinkGroup::SinkGroup(TraceWriter& trace, uint64_t max_bytes) : trace_(trace), max_bytes_(max_bytes) {
  if (max_bytes == 0) return;
  trace.limit_writes_to(write_bytes_within(max_bytes));
  rules_.rotation_bytes = trace.size_bytes() + max_bytes / generations_per_trace;
  rules_.rotate = [this] { rotate(); };
}

EventSink& SinkGroup::open(std::string name, uint64_t memory_bytes) {
  return sinks_.emplace_back(trace_, std::move(name), &rules_, memory_bytes);
}

Overwritten SinkGroup::overwritten(const EventSink& sink) const {
  const auto removed = removed_.find(&sink);
  const Overwritten on_disk = removed != removed_.end() ? removed->second : Overwritten{};
  const Overwritten in_memory = sink.memory() != nullptr ? sink.memory()->overwritten() : Overwritten{};
  return {on_disk.count + in_memory.count, std::max(on_disk.until_ns, in_memory.until_ns)};
}

void SinkGroup::set_paused(bool is_paused, uint64_t now_ns) {
  if (is_paused != this->is_paused()) rules_.pause_times_ns.push_back(now_ns);
}

void SinkGroup::set_held(bool is_held) {
  for (EventSink& sink : sinks_) {
    if (sink.memory() != nullptr) sink.memory()->set_held(is_held);
  }
}

uint64_t SinkGroup::memory_bytes() const {
  uint64_t size = 0;
  for (const EventSink& sink : sinks_) size += sink.memory() != nullptr ? sink.size_bytes() : 0;
  return size;
}

void SinkGroup::shrink_memory_to(uint64_t max_bytes) {
  const double share = static_cast<double>(max_bytes) / static_cast<double>(memory_bytes());
  for (EventSink& sink : sinks_) {
    if (sink.memory() != nullptr && share < 1)
      sink.memory()->shrink_to(static_cast<uint64_t>(share * static_cast<double>(sink.size_bytes())));
  }
}

void SinkGroup::settle() {
  for (EventSink& sink : sinks_) sink.settle();
}

void SinkGroup::flush() {
  for (EventSink& sink : sinks_) sink.flush();
}

void SinkGroup::complete(TraceWriter& trace) {
  for (EventSink& sink : sinks_) sink.write_memory(trace);
  write_overwritten(trace);
  write_sources(trace);
  trace.mark_complete();
}

/// All streams start new files together, so that what is removed is a stretch of time.
void SinkGroup::rotate() {
  std::vector<EventSink::Segment>& newest = generations_.emplace_back();
  for (EventSink& sink : sinks_) newest.push_back(sink.end_segment());

  const uint64_t generation_bytes = max_bytes_ / generations_per_trace;
  while (!generations_.empty() &&
         trace_.size_bytes() + generation_bytes + overshoot_bytes(max_bytes_) > max_bytes_) {
    auto sink = sinks_.begin();
    for (const EventSink::Segment& segment : generations_.front()) {
      for (const std::string& file : segment.files) trace_.remove_file(file);
      sink->note_removed(segment);
      Overwritten& removed = removed_[&*sink++];
      removed = {removed.count + segment.content.count, std::max(removed.until_ns, segment.content.until_ns)};
    }
    generations_.pop_front();
    ++first_generation_;
  }
  write_overwritten(trace_);
  rules_.rotation_bytes = trace_.size_bytes() + generation_bytes;
}

void SinkGroup::write_overwritten(TraceWriter& trace) const {
  std::string text;
  for (const EventSink& sink : sinks_) {
    const Overwritten gone = overwritten(sink);
    if (gone.count != 0) text += fmt::format("{} {} {}\n", sink.name(), gone.count, gone.until_ns);
  }
  if (!text.empty()) trace.write_side_file("overwritten", text);
}

void SinkGroup::write_sources(TraceWriter& trace) const {
  std::string text;
  for (const EventSink& sink : sinks_) {
    text += sink.name();
    for (const EventId id : sink.ids()) text += fmt::format(" {}", id);
    text += '\n';
  }
  trace.write_side_file("sources", text);
}

}  // namespace weft::ctf_writer
