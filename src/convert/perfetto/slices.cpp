#include "convert/perfetto/slices.hpp"

#include <algorithm>

namespace weft::convert::perfetto {
namespace {

/// Notes the scopes that outlast the one that they began in.
class CrossingFinder {
 public:
  CrossingFinder(const Reader& reader, std::unordered_set<uint64_t>& crossing)
      : tracker_(reader), crossing_(crossing) {
    tracker_.on_cut = [this](const analysis::Span& span) { end(span); };
  }
  CrossingFinder(const CrossingFinder&) = delete;

  void see(const Event& event) {
    if (tracker_.begins(event.type())) {
      analysis::Span& span = tracker_.begin(event);
      if (!span.is_keyed) open_.of(span).push_back(span.slot = scope_count_++);
    } else if (const analysis::Span* const span = tracker_.see_other(event)) {
      end(*span);
    }
  }
  void lose(const Loss& loss) { tracker_.lose(loss); }

 private:
  void end(const analysis::Span& span) {
    if (span.is_keyed) return;
    std::vector<uint64_t>& numbers = open_.of(span);
    const auto place = std::ranges::lower_bound(numbers, span.slot);
    if (place != numbers.end() && *place == span.slot) {
      numbers.erase(place, numbers.end());
    } else {
      crossing_.insert(span.slot);
    }
  }

  analysis::SpanTracker tracker_;
  std::unordered_set<uint64_t>& crossing_;
  ThreadScopes<uint64_t> open_;
  uint64_t scope_count_ = 0;
};

}  // namespace

Slices::Slices(const Job& job, Sequence& sequence, Tracks& tracks)
    : job_(job), sequence_(sequence), tracks_(tracks), tracker_(job.reader) {
  tracker_.on_cut = [this](const analysis::Span& span) {
    const std::optional<uint64_t> track = leave_track(span);
    if (!track) return;
    ++job_.omissions.count("span", "a loss or a pause cuts them off, so they end there");
    sequence_.add_event(TrackEvent::slice_end, *track, span.end_ns, [](Message&) {});
  };
}

FirstPass Slices::first_pass() {
  const auto finder = std::make_shared<CrossingFinder>(job_.reader, crossing_);
  FirstPass first_pass = {.see = [finder](const Event& event) { finder->see(event); },
                          .lose = [finder](const Loss& loss) { finder->lose(loss); }};
  for (const EventType* type : job_.reader.event_types()) {
    const model::Meaning& meaning = model::meaning_of(*type);
    if ((meaning.is_span() && meaning.span.pairing != model::Pairing::key) || tracker_.resumes(*type))
      first_pass.events.insert(type->name);
  }
  return first_pass;
}

uint64_t Slices::begin(const Event& event, const Tracks::Thread& thread) {
  analysis::Span& span = tracker_.begin(event);
  field_kind_ = span.kind != span.family ? std::optional(span.kind) : std::nullopt;
  const uint64_t number = span.is_keyed ? 0 : scope_count_++;
  span.is_marked = span.is_keyed || (!crossing_.empty() && crossing_.erase(number) != 0);
  if (!span.is_marked) {
    std::vector<Scope>& scopes = scopes_.of(span);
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
  const std::optional<uint64_t> track = span != nullptr ? leave_track(*span) : std::nullopt;
  if (!track) return {};
  return std::pair(*track, span->end_ns);
}

std::optional<uint64_t> Slices::leave_track(const analysis::Span& span) {
  if (span.is_marked) {
    const Lane& lane = lanes_[span.slot];
    lane.pool->push_back(span.slot);
    return lane.track;
  }
  std::vector<Scope>& scopes = scopes_.of(span);
  for (; !scopes.empty() && scopes.back().number > span.number; scopes.pop_back()) {
    ++job_.omissions.count("span", "their end is not in the trace, so they end with the span around them");
    sequence_.add_event(TrackEvent::slice_end, scopes.back().track, span.end_ns, [](Message&) {});
  }
  if (scopes.empty() || scopes.back().number != span.number) return {};
  const uint64_t track = scopes.back().track;
  scopes.pop_back();
  return track;
}

}  // namespace weft::convert::perfetto
