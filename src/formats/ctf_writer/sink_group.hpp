#pragma once

#include <deque>

#include "formats/ctf_writer/event_sink.hpp"

namespace weft::ctf_writer {

/// The sinks of one trace, and what concerns them all: pauses, a bound on the size, and snapshots.
class SinkGroup {
 public:
  /// With `max_bytes`, the oldest stream files are removed to keep those that remain within it.
  SinkGroup(TraceWriter& trace, uint64_t max_bytes);
  SinkGroup(const SinkGroup&) = delete;

  /// As EventSink's constructor.
  EventSink& open(std::string name, uint64_t memory_bytes);
  const std::deque<EventSink>& sinks() const { return sinks_; }
  Overwritten overwritten(const EventSink& sink) const;
  /// The files are numbered by how often the streams had started new ones. Those below the first are removed.
  uint64_t first_generation() const { return first_generation_; }
  uint64_t generation() const { return first_generation_ + generations_.size(); }

  void set_watcher(EventWatcher* watcher) { rules_.watcher = watcher; }
  void set_paused(bool is_paused, uint64_t now_ns);
  bool is_paused() const { return rules_.pause_times_ns.size() % 2 == 1; }

  /// As PacketMemory::set_held.
  void set_held(bool is_held);

  /// What complete() would write from memory.
  uint64_t memory_bytes() const;
  /// Overwrites the oldest events in memory, a like share of each sink's, until about that much is left.
  void shrink_memory_to(uint64_t max_bytes);

  void settle();
  void flush();
  /// Adds what is in memory to the trace itself or to a copy of it, and marks that complete.
  void complete(TraceWriter& trace);

 private:
  void rotate();
  void write_overwritten(TraceWriter& trace) const;
  void write_sources(TraceWriter& trace) const;

  TraceWriter& trace_;
  uint64_t max_bytes_;
  SinkRules rules_;
  std::deque<EventSink> sinks_;
  /// Oldest first; each has a segment for every sink that existed then.
  std::deque<std::vector<EventSink::Segment>> generations_;
  uint64_t first_generation_ = 0;
  std::map<const EventSink*, Overwritten> removed_;
};

}  // namespace weft::ctf_writer
