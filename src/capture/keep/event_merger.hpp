#pragma once

// Reads the held events of several sinks in time order. An event that arrives after its time has been passed
// comes first in the next call.

#include <algorithm>

#include "capture/keep/event_kinds.hpp"
#include "formats/ctf_writer/event_sink.hpp"

namespace weft::capture {

using HeldRun = ctf_writer::HeldEvents::Run;

/// A sink that holds its events, and what kinds it has.
struct HoldingSink {
  ctf_writer::EventSink* sink;
  size_t known_id_count = 0;
  uint64_t known_run_count = 0;
  bool has_spans = false;
  bool has_only_program_events = true;  ///< Spans and plain ones.
};

struct HeldEvent {
  const HoldingSink& source;
  HeldRun& run;
  uint32_t index;  ///< In the run.
  uint64_t time_ns;
  ctf_writer::EventId id;
  const EventKind& kind;
  const std::byte* bytes;
  size_t size_bytes;

  int64_t read(EventShape::Place place) const { return static_cast<int64_t>(kind.shape.read(place, bytes)); }
};

class EventMerger {
 public:
  EventMerger(const std::deque<HoldingSink>& sinks, const EventKinds& kinds) : sinks_(sinks), kinds_(kinds) {}

  /// Gives the events before `limit_ns` to `visitor.see`. The visitor's other calls are:
  ///
  ///   bool admits(sink, run)        once for each run. False leaves it out.
  ///   bool skips(sink, run, left)   for a run that ends before the limit. True leaves out its `left` events.
  ///   void finish(run)              after a run's last event.
  template <class Visitor>
  void read_until(uint64_t limit_ns, Visitor& visitor) {
    admit(limit_ns, visitor);
    while (!heap_.empty() && heap_.front().time_ns < limit_ns) {
      std::ranges::pop_heap(heap_, is_later);
      Cursor& cursor = heap_.back();
      HeldRun& run = *cursor.run;
      const bool is_skipped =
          run.end_ns < limit_ns && visitor.skips(*cursor.source, run, run.event_count - cursor.index);
      if (is_skipped || read_some(cursor, limit_ns, visitor)) {
        visitor.finish(run);
        heap_.pop_back();
      } else {
        std::ranges::push_heap(heap_, is_later);
      }
    }
  }

 private:
  struct Cursor {
    uint64_t time_ns;
    uint64_t order;  ///< Of equal times, that of the earlier run comes first.
    const HoldingSink* source;
    HeldRun* run;
    const std::byte* position;
    uint32_t index;
  };

  static constexpr auto is_later = [](const Cursor& left, const Cursor& right) {
    return left.time_ns != right.time_ns ? left.time_ns > right.time_ns : left.order > right.order;
  };

  /// An event has only the low bits of its time.
  static uint64_t time_after(uint64_t earlier_ns, const std::byte* event) {
    return earlier_ns +
           (load<uint32_t>(event + sizeof(ctf_writer::EventId)) - static_cast<uint32_t>(earlier_ns));
  }

  template <class Visitor>
  void admit(uint64_t limit_ns, Visitor& visitor) {
    next_runs_.resize(sinks_.size());
    for (size_t index = 0; index < sinks_.size(); ++index) {
      ctf_writer::HeldEvents& held = *sinks_[index].sink->held();
      uint64_t& next = next_runs_[index];
      for (; next < held.end_run() && held.run(next).earliest_ns < limit_ns; ++next) {
        HeldRun& run = held.run(next);
        if (!visitor.admits(sinks_[index], run)) continue;
        heap_.push_back(
            {time_after(run.begin_ns, run.events), ++admitted_count_, &sinks_[index], &run, run.events});
        std::ranges::push_heap(heap_, is_later);
      }
    }
  }

  /// Reads from the cursor at the heap's back until another's turn has come. Returns whether its run has
  /// ended.
  template <class Visitor>
  bool read_some(Cursor& cursor, uint64_t limit_ns, Visitor& visitor) {
    if (heap_.size() > 1) limit_ns = std::min(limit_ns, heap_.front().time_ns);
    HeldRun& run = *cursor.run;
    do {
      __builtin_prefetch(cursor.position + 512);
      const auto id = load<ctf_writer::EventId>(cursor.position);
      const EventKind& kind = kinds_[id];
      const std::byte* const bytes = cursor.position + ctf_writer::event_header_bytes;
      const size_t size = kind.shape.size_of(bytes);
      visitor.see(HeldEvent{*cursor.source, run, cursor.index, cursor.time_ns, id, kind, bytes, size});
      if (++cursor.index == run.event_count) return true;
      cursor.position = bytes + size;
      cursor.time_ns = time_after(cursor.time_ns, cursor.position);
    } while (cursor.time_ns < limit_ns);
    return false;
  }

  const std::deque<HoldingSink>& sinks_;
  const EventKinds& kinds_;
  std::vector<uint64_t> next_runs_;  ///< By sink.
  std::vector<Cursor> heap_;
  uint64_t admitted_count_ = 0;
};

}  // namespace weft::capture
