#pragma once

#include <memory>
#include <vector>

#include "formats/ctf_writer/stream_writer.hpp"

namespace weft::ctf_writer {

/// Takes one source's events and losses and spreads them over a bounded set of streams, each in time order.
/// Events should come in time order for each CPU; one that does not still keeps its time, at some cost.
class EventSink {
 public:
  /// `name` starts the names of the stream files, and must be unique in the trace.
  EventSink(TraceWriter& trace, std::string name) : trace_(trace), name_(std::move(name)) {}

  /// Adds an event and returns where the caller must now write its `size` bytes, at most max_event_bytes.
  std::byte* add_event(const Origin& origin, uint64_t time_ns, EventId id, size_t size);

  /// Room for a run of events that starts with one of `size` bytes; null if that event is out of order, and
  /// needs add_event. The caller reports what it wrote with count_events.
  Room* make_room(const Origin& origin, uint64_t time_ns, size_t size);
  void count_events(uint64_t count) { event_count_ += count; }

  void add_loss(Loss loss);
  void flush();

  uint64_t event_count() const { return event_count_; }
  uint64_t lost_count() const { return lost_count_; }

 private:
  using Streams = std::vector<std::unique_ptr<StreamWriter>>;

  StreamWriter& best_fit(Streams& streams, const char* kind, size_t limit, uint64_t time_ns);

  TraceWriter& trace_;
  std::string name_;
  Streams by_cpu_;
  Streams late_;
  Streams lost_;
  uint64_t event_count_ = 0;
  uint64_t lost_count_ = 0;
};

}  // namespace weft::ctf_writer
