#include "analysis/explain/slowest_spans.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/read_through.hpp"
#include "analysis/schedule/scheduler_events.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "reader/event_filter.hpp"

namespace weft::analysis {
namespace {

using namespace std::string_view_literals;

std::vector<bool> pick_kinds(const std::vector<std::string>& names,
                             const std::vector<std::string>& patterns) {
  std::vector<bool> is_picked(names.size(), patterns.empty());
  for (const std::string& pattern : patterns) {
    bool fits = false;
    for (size_t kind = 0; kind < names.size(); ++kind) {
      if (event_matches(pattern, names[kind])) is_picked[kind] = fits = true;
    }
    if (fits) continue;
    const std::string suggestion = suggest_names(pattern, names);
    throw Error(ENOENT, fmt::format("no kind of span matches '{}'", pattern),
                names.empty() ? "the trace has no spans" : "",
                suggestion.empty() ? "'weft explain' without --span lists them" : suggestion);
  }
  return is_picked;
}

bool is_slower(const Span& left, const Span& right) {
  return std::pair(left.duration_ns(), right.number) > std::pair(right.duration_ns(), left.number);
}

}  // namespace

Explanation find_slowest_spans(Reader& reader, const ExplainOptions& options) {
  SpanTracker tracker(reader);
  const std::vector<bool> is_picked = pick_kinds(tracker.names(), options.spans);
  std::vector<const EventType*> beginnings;
  for (const EventType* type : reader.event_types()) {
    if (tracker.begins(*type) && is_picked[tracker.kind_of(*type)]) beginnings.push_back(type);
  }
  std::optional<reader::EventFilter> filter;
  if (!options.filter.empty()) filter.emplace(options.filter, beginnings, reader.event_types().size(), true);

  Explanation result;
  for (const std::string& name : tracker.names()) result.kinds.push_back({name});
  if (beginnings.empty()) return result;
  std::vector<Span> slowest;  // A heap, with the quickest on top.
  const auto on_event = [&](const Event& event) {
    const EventType& type = event.type();
    if (tracker.begins(type)) {
      tracker.begin(event).is_marked =
          is_picked[tracker.kind_of(type)] && (!filter || filter->matches(event));
      return;
    }
    const Span* const span = tracker.see_other(event);
    result.has_spans |= span != nullptr;
    if (span == nullptr || !span->is_marked) return;
    result.kinds[span->kind].durations.add(span->duration_ns());
    if (slowest.size() == options.top && (slowest.empty() || !is_slower(*span, slowest[0]))) return;
    slowest.push_back(*span);
    std::ranges::push_heap(slowest, is_slower);
    if (slowest.size() <= options.top) return;
    std::ranges::pop_heap(slowest, is_slower);
    slowest.pop_back();
  };
  // Followers, unlike a callback, spare the reader the other events. It keeps them, so they must expire.
  const auto follower = std::make_shared<Callback<Event>>(on_event);
  for (const std::string_view events : {"*:*_begin"sv, "*:*_end"sv, resume_event}) {
    const auto matches = [&](const EventType* type) { return event_matches(events, type->name); };
    if (std::ranges::none_of(reader.event_types(), matches)) continue;
    reader.follow(events, [weak = std::weak_ptr(follower)](const Event& event) {
      if (const auto current = weak.lock()) (*current)(event);
    });
  }
  read_through(reader, {}, [&](const Loss& loss) { tracker.lose(loss); });

  result.unpaired = tracker.unpaired_count();
  std::ranges::sort(slowest, is_slower);
  for (const Span& span : slowest) result.spans.push_back({tracker.names()[span.kind], span});
  return result;
}

}  // namespace weft::analysis
