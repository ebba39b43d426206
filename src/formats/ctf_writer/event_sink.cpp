#include "formats/ctf_writer/event_sink.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::ctf_writer {
namespace {

// babeltrace2 holds every stream open, and most shells allow 1,024 descriptors.
constexpr size_t max_cpu_streams = 256;
constexpr size_t max_late_streams = 128;
constexpr size_t max_lost_streams = 16;

}  // namespace

Room* EventSink::make_room(const Origin& origin, uint64_t time_ns, size_t size) {
  const size_t index = origin.cpu % max_cpu_streams;
  if (index >= by_cpu_.size()) by_cpu_.resize(index + 1);
  std::unique_ptr<StreamWriter>& stream = by_cpu_[index];
  if (!stream) stream = std::make_unique<StreamWriter>(trace_, fmt::format("{}_cpu{}", name_, index));
  return time_ns >= stream->latest_ns() ? &stream->make_room(origin, time_ns, size) : nullptr;
}

std::byte* EventSink::add_event(const Origin& origin, uint64_t time_ns, EventId id, size_t size) {
  Room* room = make_room(origin, time_ns, size);
  if (room == nullptr) {
    StreamWriter& stream = best_fit(late_, "late", max_late_streams, time_ns);
    time_ns = std::max(time_ns, stream.latest_ns());
    room = &stream.make_room(origin, time_ns, size);
  }
  ++event_count_;
  return room->add_event(time_ns, id, size);
}

void EventSink::add_loss(Loss loss) {
  if (loss.count == 0) return;
  StreamWriter& stream = best_fit(lost_, "lost", max_lost_streams, loss.begin_ns);
  loss.begin_ns = std::max(loss.begin_ns, stream.latest_ns());
  loss.end_ns = std::max(loss.end_ns, loss.begin_ns);
  stream.add_loss(loss);
  lost_count_ += loss.count;
}

void EventSink::flush() {
  for (const Streams* streams : {&by_cpu_, &late_, &lost_}) {
    for (const auto& stream : *streams) {
      if (stream) stream->flush();
    }
  }
}

/// The stream that ends nearest before `time_ns`, which needs the fewest streams in all; at the limit, the
/// one that ends earliest.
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
  const std::string name = fmt::format("{}_{}{}", name_, kind, streams.size());
  return *streams.emplace_back(std::make_unique<StreamWriter>(trace_, name));
}

}  // namespace weft::ctf_writer
