#pragma once

// The events that begin and end spans, as the recorder sees them in its sinks. A reader learns the same from
// formats/known_events.

#include <deque>
#include <map>

#include "capture/event_shape.hpp"
#include "formats/ctf_writer/trace_writer.hpp"
#include "spans/span_source.hpp"

namespace weft::capture {

class SpanLayout {
 public:
  /// `layout` must be that of a span's event.
  SpanLayout(const ctf_writer::EventLayout& layout, uint32_t family);

  bool is_begin() const { return is_begin_; }
  uint32_t family() const { return family_; }
  spans::SpanEvent read(const ctf_writer::Origin& origin, uint64_t time_ns, const std::byte* event) const {
    return {pairing_,
            family_,
            static_cast<int64_t>(time_ns),
            origin.pid,
            origin.tid,
            {form_, shape_.read(scope_, event)},
            shape_.read(key_, event),
            shape_.read(is_cut_, event) != 0};
  }
  /// Empty unless the event begins a request that has a name.
  std::string_view request_name(const std::byte* event) const { return shape_.read_text(request_, event); }
  bool is_tail_call(const std::byte* event) const {
    return tail_call_ && shape_.read(tail_call_, event) != 0;
  }

 private:
  EventShape shape_;
  uint32_t family_;
  bool is_begin_;
  model::Pairing pairing_ = model::Pairing::scope;
  spans::ScopeId::Form form_ = spans::ScopeId::Form::none;
  EventShape::Place scope_, key_, tail_call_, is_cut_, request_;
};

/// Those of a trace that is being written.
class SpanLayouts {
 public:
  explicit SpanLayouts(const ctf_writer::TraceWriter& trace) : trace_(trace) {}

  /// Null for an event that neither begins nor ends a span. The result lives as long as this object.
  const SpanLayout* find(ctf_writer::EventId id) {
    if (id >= by_id_.size()) [[unlikely]]
      catch_up();
    return by_id_[id];
  }
  /// Without "_begin" or "_end".
  const std::string& name_of(uint32_t family) const { return names_[family]; }

 private:
  void catch_up();

  const ctf_writer::TraceWriter& trace_;
  std::deque<SpanLayout> layouts_;
  std::vector<const SpanLayout*> by_id_;
  std::vector<std::string> names_;
  std::map<std::string, uint32_t> families_;
};

}  // namespace weft::capture
