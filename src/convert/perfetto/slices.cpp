#include "convert/perfetto/slices.hpp"

#include <algorithm>

namespace weft::convert::perfetto {

Slices::Slices(const Job& job, Sequence& sequence, Tracks& tracks)
    : job_(job), sequence_(sequence), tracks_(tracks), tracker_(job.reader) {}

Preview Slices::preview() {
  Preview preview;
  for (const EventType* type : job_.reader.event_types()) {
    if (type->purpose == Purpose::span_begin || type->purpose == Purpose::span_end)
      preview.events.insert(type->name);
  }
  preview.see = [this, tracker = tracker_,
                 open = IdMap<std::vector<uint64_t>>()](const Event& event) mutable {
    if (event.type().purpose == Purpose::span_begin) {
      const analysis::Span& span = tracker.begin(event);
      return open[span.tid].push_back(span.number);
    }
    if (event.type().purpose != Purpose::span_end) return;
    const analysis::Span* const span = tracker.end(event);
    if (span == nullptr) return;
    std::vector<uint64_t>& numbers = open[span->tid];
    const auto place = std::ranges::lower_bound(numbers, span->number);
    if (place != numbers.end() && *place == span->number) {
      numbers.erase(place, numbers.end());
    } else {
      crossing_.insert(span->number);
    }
  };
  return preview;
}

uint64_t Slices::begin(const Event& event, const Tracks::Thread& thread) {
  analysis::Span& span = tracker_.begin(event);
  const uint64_t number = span.is_keyed ? 0 : scope_count_++;
  span.is_marked = span.is_keyed || (!crossing_.empty() && crossing_.erase(number) != 0);
  if (!span.is_marked) {
    std::vector<Scope>& scopes = scopes_by_tid_[span.tid];
    // Without a thread, the track is a CPU's, and the scope may end on another.
    return scopes.emplace_back(Scope{span.number, scopes.empty() ? thread.track : scopes.back().track}).track;
  }
  std::vector<size_t>& pool = free_lanes_[{thread.process_track, span.kind}];
  if (pool.empty()) {
    pool.push_back(lanes_.size());
    lanes_.push_back({tracks_.add(thread.process_track, tracker_.names()[span.kind]), &pool});
  }
  span.slot = pool.back();
  pool.pop_back();
  return lanes_[span.slot].track;
}

std::optional<std::pair<uint64_t, int64_t>> Slices::end(const Event& event) {
  const analysis::Span* const span = tracker_.end(event);
  if (span == nullptr) return {};
  if (span->is_marked) {
    const Lane& lane = lanes_[span->slot];
    lane.pool->push_back(span->slot);
    return std::pair(lane.track, span->end_ns);
  }
  std::vector<Scope>& scopes = scopes_by_tid_[span->tid];
  for (; !scopes.empty() && scopes.back().number > span->number; scopes.pop_back()) {
    ++job_.omissions.count("span", "their end is not in the trace, so they end with the span around them");
    sequence_.add_event(TrackEvent::slice_end, scopes.back().track, span->end_ns, [](Message&) {});
  }
  if (scopes.empty() || scopes.back().number != span->number) return {};
  const uint64_t track = scopes.back().track;
  scopes.pop_back();
  return std::pair(track, span->end_ns);
}

}  // namespace weft::convert::perfetto
