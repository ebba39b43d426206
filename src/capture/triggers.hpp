#pragma once

// Watches the recorded events for those that call for a snapshot.

#include <map>
#include <optional>

#include "capture/event_copies.hpp"
#include "capture/span_layouts.hpp"
#include "formats/ctf_writer/event_sink.hpp"
#include "model/filter.hpp"
#include "spans/span_pairer.hpp"

namespace weft::capture {

/// What WEFT_SNAPSHOT emits.
constexpr char snapshot_request_event[] = "weft:snapshot";

/// One --snapshot-on: "EVENT", "EVENT if FILTER" or "SPAN>DURATION".
struct Trigger {
  std::string text;
  std::string pattern;
  std::optional<model::Filter> filter;
  std::optional<uint64_t> longer_than_ns;

  /// Throws Error.
  static Trigger parse(const std::string& text);
};

class Triggers final : public ctf_writer::EventWatcher {
 public:
  /// Called once for an event, however many channels record it and triggers fit it. It is called from inside
  /// a sink, so it must not add events. `length_ns` is that of a span that fired.
  using OnFiring =
      std::function<void(const Trigger& trigger, uint64_t time_ns, std::optional<uint64_t> length_ns)>;

  Triggers(const ctf_writer::TraceWriter& trace, std::vector<Trigger> triggers, OnFiring on_firing);

  /// The texts of the triggers that match no kind of event in the recording.
  std::vector<std::string> find_unmatched();

  bool watches(ctf_writer::EventId id) override;
  void see(const ctf_writer::EventSink& sink, const ctf_writer::Origin& origin, uint64_t time_ns,
           ctf_writer::EventId id, std::string_view bytes) override;

 private:
  struct Watch {
    const Trigger* trigger;
    std::vector<size_t> indices;  ///< Of the filter's names.
  };

  std::optional<Watch> watch_for(const Trigger& trigger, ctf_writer::EventId id);
  /// For the end of a span whose beginning was seen, its length.
  std::optional<uint64_t> track_span(const ctf_writer::EventSink& sink, const ctf_writer::Origin& origin,
                                     uint64_t time_ns, ctf_writer::EventId id, std::string_view bytes);

  const ctf_writer::TraceWriter& trace_;
  std::vector<Trigger> triggers_;
  OnFiring on_firing_;
  std::vector<std::vector<Watch>> watches_by_id_;
  SpanLayouts span_layouts_{trace_};
  /// Sinks are drained in turns, so only each one's own events come in order.
  std::map<const ctf_writer::EventSink*, spans::SpanPairer> pairers_;
  EventCopies copies_;
};

}  // namespace weft::capture
