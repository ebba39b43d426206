#include "formats/ctf_writer/event_sink.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::ctf_writer {
namespace {

// babeltrace2 holds every stream open, and most shells allow 1,024 descriptors.
constexpr size_t max_cpu_streams = 256;
constexpr size_t max_late_streams = 128;
constexpr size_t max_busy_streams = 128;
constexpr size_t max_lost_streams = 16;

const SinkRules no_rules;

}  // namespace

EventSink::EventSink(TraceWriter& trace, std::string name, const SinkRules* rules, uint64_t memory_bytes)
    : trace_(trace), name_(std::move(name)), rules_(rules != nullptr ? *rules : no_rules) {
  if (memory_bytes != 0) memory_.emplace(memory_bytes);
}

bool EventSink::is_paused_at(uint64_t time_ns) const {
  const std::vector<uint64_t>& times = rules_.pause_times_ns;
  return (std::ranges::upper_bound(times, time_ns) - times.begin()) % 2 == 1;
}

/// Events from before the last pause or resume must be checked one by one, since a run of them could cross
/// it.
bool EventSink::may_meet_pause(uint64_t time_ns) const {
  const std::vector<uint64_t>& times = rules_.pause_times_ns;
  return !times.empty() && (times.size() % 2 == 1 || time_ns < times.back());
}

/// If they were closed later, the flight recorder would take them for newer than the thread's next packet.
void EventSink::close_packets_of(uint32_t tid) {
  for (const auto& stream : by_cpu_) {
    if (stream && stream->has_open_packet_of(tid)) stream->flush();
  }
}

StreamWriter* EventSink::lend_stream(uint32_t tid, uint64_t time_ns, uint64_t total_bytes) {
  if (held_ || may_meet_pause(time_ns) || trace_.size_bytes() + total_bytes >= rules_.rotation_bytes ||
      (!memory_ && !trace_.has_ample_room_for(total_bytes)))
    return nullptr;
  settle();
  auto stream = std::ranges::find_if(
      busy_, [&](const auto& one) { return one->latest_ns() <= time_ns && !lent_.contains(one.get()); });
  if (stream == busy_.end()) {
    if (busy_.size() == max_busy_streams) return nullptr;
    stream = busy_.insert(stream, open_stream(busy_, "busy", busy_.size()));
  }
  if (memory_) close_packets_of(tid);
  lent_.insert(stream->get());
  return stream->get();
}

Room* EventSink::make_room(const Origin& origin, uint64_t time_ns, size_t size) {
  if (may_meet_pause(time_ns)) return nullptr;
  if (held_) return make_held_room(origin, time_ns, size);
  return is_out_of_room() ? nullptr : make_ordered_room(origin, time_ns, size);
}

Room* EventSink::make_held_room(const Origin& origin, uint64_t time_ns, size_t size) {
  settle();
  return &held_->make_room(origin, time_ns, size);
}

Room* EventSink::make_ordered_room(const Origin& origin, uint64_t time_ns, size_t size) {
  settle();
  if (trace_.size_bytes() >= rules_.rotation_bytes) rules_.rotate();
  const size_t index = origin.cpu % max_cpu_streams;
  if (index >= by_cpu_.size()) by_cpu_.resize(index + 1);
  std::unique_ptr<StreamWriter>& stream = by_cpu_[index];
  if (!stream) stream = open_stream(by_cpu_, "cpu", index);
  if (memory_ && !stream->has_open_packet_of(origin.tid)) close_packets_of(origin.tid);
  return time_ns >= stream->latest_ns() ? &stream->make_room(origin, time_ns, size) : nullptr;
}

std::byte* EventSink::add_event(const Origin& origin, uint64_t time_ns, EventId id, size_t size) {
  if (is_paused_at(time_ns)) return discard(size);
  std::byte* const bytes = held_ ? make_held_room(origin, time_ns, size)->add_event(time_ns, id, size)
                                 : write_event(origin, time_ns, id, size);
  if (is_watched(id) && bytes != discarded_.data())
    unwatched_ = {origin, time_ns, id, {reinterpret_cast<const char*>(bytes), size}};
  return bytes;
}

std::byte* EventSink::write_event(const Origin& origin, uint64_t time_ns, EventId id, size_t size) {
  if (is_out_of_room()) {
    ++unwritten_count_;
    add_loss({origin, time_ns, time_ns, 1});
    return discard(size);
  }
  Room* room = make_ordered_room(origin, time_ns, size);
  if (room == nullptr) {
    StreamWriter& stream = best_fit(late_, "late", max_late_streams, time_ns);
    time_ns = std::max(time_ns, stream.latest_ns());
    room = &stream.make_room(origin, time_ns, size);
  }
  return room->add_event(time_ns, id, size);
}

std::byte* EventSink::discard(size_t size) {
  discarded_.resize(std::max(discarded_.size(), size + slack_bytes));
  return discarded_.data();
}

void EventSink::add_loss(const Loss& loss) {
  if (loss.count == 0 || (is_paused_at(loss.begin_ns) && is_paused_at(loss.end_ns))) return;
  trace_.is_out_of_room() ? defer_loss(loss) : write_loss(loss);
  lost_count_ += loss.count;
  if (held_) held_->losses.push_back(loss);
}

void EventSink::defer_loss(const Loss& loss) {
  const Origin cpu = {.cpu = loss.origin.cpu};
  Loss& all = deferred_losses_.try_emplace(cpu.cpu, Loss{cpu, loss.begin_ns, loss.end_ns}).first->second;
  all = {cpu, std::min(all.begin_ns, loss.begin_ns), std::max(all.end_ns, loss.end_ns),
         all.count + loss.count};
}

void EventSink::note_removed(const Segment& segment) {
  bytes_before_segment_ -= segment.size_bytes;
  if (segment.losses.count != 0) write_loss(segment.losses);
}

void EventSink::write_loss(Loss loss) {
  StreamWriter& stream = best_fit(lost_, "lost", max_lost_streams, loss.begin_ns);
  loss.begin_ns = std::max(loss.begin_ns, stream.latest_ns());
  loss.end_ns = std::max(loss.end_ns, loss.begin_ns);
  stream.add_loss(loss);
  Loss& all = segment_losses_;
  all = {{},
         all.count != 0 ? std::min(all.begin_ns, loss.begin_ns) : loss.begin_ns,
         std::max(all.end_ns, loss.end_ns),
         all.count + loss.count};
}

void EventSink::settle() {
  if (!unwatched_) return;
  rules_.watcher->see(*this, unwatched_->origin, unwatched_->time_ns, unwatched_->id, unwatched_->bytes);
  unwatched_.reset();
}

void EventSink::flush() {
  settle();
  for (const auto& [cpu, loss] : std::exchange(deferred_losses_, {})) write_loss(loss);
  for (const Streams* streams : {&by_cpu_, &late_, &busy_, &lost_}) {
    // Closing packets in memory would gain nothing, and cost a header each time.
    if (memory_ && streams != &lost_) continue;
    for (const auto& stream : *streams) {
      if (stream) stream->flush();
    }
  }
}

uint64_t EventSink::event_count() const {
  uint64_t count = events_before_segment_;
  for (const Streams* streams : {&by_cpu_, &late_, &busy_}) {
    for (const auto& stream : *streams) count += stream ? stream->event_count() : 0;
  }
  return count;
}

uint64_t EventSink::size_bytes() const {
  uint64_t size = bytes_before_segment_ + (memory_ ? memory_->size_bytes() : 0);
  for (const Streams* streams : {&by_cpu_, &late_, &busy_, &lost_}) {
    for (const auto& stream : *streams) size += stream ? stream->size_bytes() : 0;
  }
  return size;
}

EventSink::Segment EventSink::end_segment() {
  flush();
  Segment segment = {.losses = std::exchange(segment_losses_, {})};
  for (Streams* streams : {&by_cpu_, &late_, &busy_, &lost_}) {
    if (memory_ && streams != &lost_) continue;
    for (const auto& stream : std::exchange(*streams, {})) {
      if (!stream) continue;
      segment.files.push_back(stream->name());
      segment.content.count += stream->event_count();
      segment.content.until_ns = std::max(segment.content.until_ns, stream->latest_ns());
      segment.size_bytes += stream->size_bytes();
      events_before_segment_ += stream->event_count();
      bytes_before_segment_ += stream->size_bytes();
    }
  }
  ++segment_;
  return segment;
}

void EventSink::write_memory(TraceWriter& trace) {
  if (!memory_) return;
  settle();
  for (const Streams* streams : {&by_cpu_, &late_, &busy_}) {
    for (const auto& stream : *streams) {
      if (stream) stream->flush();
    }
  }
  std::map<const std::string*, StreamWriter> files;
  memory_->for_each([&](const PacketMemory::Packet& packet) {
    files.try_emplace(packet.stream, trace, *packet.stream).first->second.add_packet(packet);
  });
  for (auto& [name, file] : files) file.flush();
}

/// Picks the stream whose last event is closest before `time_ns`, which minimises the number of streams. If
/// none fits and there are `limit` streams already, it picks the one that ends earliest.
StreamWriter& EventSink::best_fit(Streams& streams, const char* kind, size_t limit, uint64_t time_ns) {
  StreamWriter* best = nullptr;
  StreamWriter* earliest = nullptr;
  for (const auto& stream : streams) {
    const uint64_t latest_ns = stream->latest_ns();
    if (latest_ns <= time_ns && (best == nullptr || latest_ns > best->latest_ns())) best = stream.get();
    if (earliest == nullptr || latest_ns < earliest->latest_ns()) earliest = stream.get();
  }
  if (best != nullptr) return *best;
  if (earliest != nullptr && streams.size() >= limit) return *earliest;
  return *streams.emplace_back(open_stream(streams, kind, streams.size()));
}

std::unique_ptr<StreamWriter> EventSink::open_stream(const Streams& streams, const char* kind, size_t index) {
  std::string name = fmt::format("{}_{}{}", name_, kind, index);
  if (segment_ != 0) name += fmt::format("_{}", segment_);
  return std::make_unique<StreamWriter>(trace_, std::move(name),
                                        memory_ && &streams != &lost_ ? &*memory_ : nullptr);
}

}  // namespace weft::ctf_writer
