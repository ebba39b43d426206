#include "convert/perfetto/slices.hpp"

#include <algorithm>

namespace weft::convert::perfetto {

Slices::Slices(const Job& job, Sequence& sequence, Tracks& tracks)
    : job_(job), sequence_(sequence), tracks_(tracks), tracker_(job.reader) {}

Callback<Event> Slices::preview() {
  if (std::ranges::count(job_.reader.event_types(), Purpose::span_end, &EventType::purpose) == 0) return {};
  return [this, tracker = tracker_,
          open = std::unordered_map<int64_t, std::vector<uint64_t>>()](const Event& event) mutable {
    if (tracker.begins(event.type())) {
      const analysis::Span& span = tracker.begin(event);
      if (!span.is_keyed) open[span.tid].push_back(span.number);
      return;
    }
    const std::optional<analysis::Span> span = tracker.ends(event.type()) ? tracker.end(event) : std::nullopt;
    if (!span || span->is_keyed) return;
    std::vector<uint64_t>& numbers = open[span->tid];
    const auto place = std::ranges::lower_bound(numbers, span->number);
    if (place != numbers.end() && *place == span->number) {
      numbers.erase(place, numbers.end());
    } else {
      crossing_.insert(span->number);
    }
  };
}

uint64_t Slices::begin(const Event& event, const Tracks::Thread& thread) {
  analysis::Span& span = tracker_.begin(event);
  span.is_marked = span.is_keyed || crossing_.erase(span.number) != 0;
  if (!span.is_marked) {
    std::vector<Scope>& scopes = scopes_by_tid_[span.tid];
    // Without a thread, the track is a CPU's, and the scope may end on another.
    return scopes.emplace_back(Scope{span.number, scopes.empty() ? thread.track : scopes.back().track}).track;
  }
  std::vector<uint64_t>& pool = free_lanes_[{thread.process_track, span.kind}];
  if (pool.empty()) pool.push_back(tracks_.add(thread.process_track, tracker_.names()[span.kind]));
  const uint64_t track = pool.back();
  pool.pop_back();
  lanes_[span.number] = {track, &pool};
  return track;
}

std::optional<std::pair<uint64_t, int64_t>> Slices::end(const Event& event) {
  const std::optional<analysis::Span> span = tracker_.end(event);
  if (!span) return {};
  if (span->is_marked) {
    const Lane lane = lanes_.extract(span->number).mapped();
    lane.pool->push_back(lane.track);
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
