#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "formats/ctf_writer/held_events.hpp"

namespace weft::ctf_writer {

class EventSink;

/// Is shown selected events, shortly after a sink has written each.
class EventWatcher {
 public:
  virtual ~EventWatcher() = default;
  virtual bool watches(EventId id) = 0;
  virtual void see(const EventSink& sink, const Origin& origin, uint64_t time_ns, EventId id,
                   std::string_view bytes) = 0;
};

/// Settings that all the sinks of a recording share.
struct SinkRules {
  /// When recording was paused, resumed, paused again and so on. What happened during a pause is discarded.
  std::vector<uint64_t> pause_times_ns;
  EventWatcher* watcher = nullptr;
  /// `rotate` is called before an event is added to a trace of this size.
  uint64_t rotation_bytes = UINT64_MAX;
  std::function<void()> rotate;
};

/// Takes one source's events and losses and spreads them over a bounded set of streams, each in time order.
/// Events should come in time order for each CPU; one that does not still keeps its time, at some cost.
class EventSink {
 public:
  /// A set of finished stream files.
  struct Segment {
    std::vector<std::string> files;
    Overwritten content;  ///< The events in them, which count as overwritten if they are removed.
    Loss losses;          ///< The sum of the losses in them.
    uint64_t size_bytes = 0;
  };

  /// `name` starts the names of the stream files, and must be unique in the trace. With `memory_bytes`, only
  /// the newest events are kept, in memory, until write_memory.
  EventSink(TraceWriter& trace, std::string name, const SinkRules* rules = nullptr,
            uint64_t memory_bytes = 0);

  /// As TraceWriter::declare. Readers skip a sink's streams unless they want one of its kinds, so every id
  /// that is given to it must have come from here.
  EventId declare(const EventLayout& layout) { return *ids_.insert(trace_.declare(layout)).first; }
  const std::set<EventId>& ids() const { return ids_; }

  /// Adds an event and returns where the caller must now write its `size` bytes, at most max_event_bytes.
  std::byte* add_event(const Origin& origin, uint64_t time_ns, EventId id, size_t size);

  /// Room for a run of events that starts with one of `size` bytes; null if that event needs add_event. So
  /// does any that is_watched.
  Room* make_room(const Origin& origin, uint64_t time_ns, size_t size);
  bool is_watched(EventId id) const { return rules_.watcher != nullptr && rules_.watcher->watches(id); }

  /// A stream for the events of the thread `tid` from `time_ns` on, none of which is_watched. Any thread may
  /// fill it, while others fill other lent streams; nothing else of the trace may be used until all are taken
  /// back. They may take `total_bytes` together. Null if events need the checks of add_event now, or no
  /// stream is free.
  StreamWriter* lend_stream(uint32_t tid, uint64_t time_ns, uint64_t total_bytes);
  /// It must have been flushed.
  void take_back(StreamWriter& stream) { lent_.erase(&stream); }
  /// The flight recorder overwrites packets in the order that they come, which lent streams mix up. So they
  /// get only a small part of it at a time.
  uint64_t max_lent_bytes() const { return memory_ ? memory_->capacity_bytes() / 8 : UINT64_MAX; }
  /// Any thread may ask this. If so, a lent stream must get no more.
  bool is_out_of_room() const { return !memory_ && trace_.is_out_of_room(); }

  /// From now on add_event and make_room lead to held(), and only write_event leads to the trace.
  void hold_events() { held_.emplace(); }
  HeldEvents* held() { return held_ ? &*held_ : nullptr; }
  /// As add_event, but it heeds no pause and tells no watcher.
  std::byte* write_event(const Origin& origin, uint64_t time_ns, EventId id, size_t size);

  void add_loss(const Loss& loss);
  /// Shows the watcher the last event now. Otherwise that happens when the next event is added.
  void settle();
  void flush();

  /// Finishes the stream files; later events go to new ones.
  Segment end_segment();
  /// Accounts for a segment whose files have been removed, and writes its losses again.
  void note_removed(const Segment& segment);
  /// Writes what is in memory to a trace, as stream files.
  void write_memory(TraceWriter& trace);

  const std::string& name() const { return name_; }
  PacketMemory* memory() { return memory_ ? &*memory_ : nullptr; }
  const PacketMemory* memory() const { return memory_ ? &*memory_ : nullptr; }
  /// Including those that have been overwritten since.
  uint64_t event_count() const;
  /// The events that were held and have not been written.
  uint64_t omitted_count() const {
    return held_ ? held_->event_count() - event_count() - unwritten_count_ : 0;
  }
  uint64_t lost_count() const { return lost_count_; }
  /// Those of the lost events for which the disk had no room.
  uint64_t unwritten_count() const { return unwritten_count_; }
  /// In memory, and in the files that are not finished.
  uint64_t size_bytes() const;

 private:
  using Streams = std::vector<std::unique_ptr<StreamWriter>>;

  struct PendingEvent {
    Origin origin;
    uint64_t time_ns;
    EventId id;
    std::string_view bytes;
  };

  std::byte* discard(size_t size);
  /// Merges a loss into the pending one of its CPU, which the next flush writes.
  void defer_loss(const Loss& loss);
  void write_loss(Loss loss);
  bool is_paused_at(uint64_t time_ns) const;
  bool may_meet_pause(uint64_t time_ns) const;
  void close_packets_of(uint32_t tid);
  Room* make_held_room(const Origin& origin, uint64_t time_ns, size_t size);
  Room* make_ordered_room(const Origin& origin, uint64_t time_ns, size_t size);
  StreamWriter& best_fit(Streams& streams, const char* kind, size_t limit, uint64_t time_ns);
  std::unique_ptr<StreamWriter> open_stream(const Streams& streams, const char* kind, size_t index);

  TraceWriter& trace_;
  std::string name_;
  const SinkRules& rules_;
  std::set<EventId> ids_;
  std::optional<PacketMemory> memory_;
  std::optional<HeldEvents> held_;
  Streams by_cpu_;
  Streams late_;
  Streams busy_;
  std::set<const StreamWriter*> lent_;
  Streams lost_;
  std::optional<PendingEvent> unwatched_;
  std::vector<std::byte> discarded_;
  uint64_t segment_ = 0;
  uint64_t events_before_segment_ = 0;
  uint64_t bytes_before_segment_ = 0;  ///< In files that are still there.
  Loss segment_losses_;
  uint64_t lost_count_ = 0;
  std::map<uint32_t, Loss> deferred_losses_;  ///< By CPU.
  uint64_t unwritten_count_ = 0;
};

}  // namespace weft::ctf_writer
