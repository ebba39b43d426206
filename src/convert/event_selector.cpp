#include "convert/event_selector.hpp"

#include <algorithm>
#include <set>

#include "analysis/spans/span_tracker.hpp"
#include "convert/sources.hpp"

namespace weft::convert {
namespace {

/// Identifies an event in any reader of the same traces.
struct EventIdentity {
  explicit EventIdentity(const Event& event)
      : time_ns(event.time_ns()),
        type(event.type().index),
        cpu(event.record().cpu),
        position(event.record().position) {}
  bool operator==(const EventIdentity&) const = default;

  int64_t time_ns;
  uint32_t type;
  int32_t cpu;
  uint64_t position;
};

bool is_beginning(const EventType& type) { return model::role_of(type) == model::Role::span_begin; }

}  // namespace

EventSelector::EventSelector(const Job& job) : job_(job) {
  const analysis::SpanTracker tracker(job.reader);
  std::set<std::string> names;
  for (const EventType* type : job.reader.event_types()) {
    is_skipped_.push_back(model::meaning_of(*type).is_redundant ? 1 : 0);
    is_span_.push_back(tracker.begins(*type) || tracker.ends(*type) || tracker.resumes(*type) ? 1 : 0);
    if (is_span_.back() != 0) names.insert(type->name);
  }
  if (!job.selection.narrows() || names.empty()) return;
  spans_ = reader::reopen(job_.reader);
  choose_spans({names.begin(), names.end()}, reader::reopen(job_.reader),
               reader::reopen(job_.reader, job_.selection));
}

/// Fills in `is_kept_`. `selected` is read in step with `all`, to tell which span events pass the selection.
void EventSelector::choose_spans(const std::vector<std::string>& names, Reader all, Reader selected) {
  std::optional<EventIdentity> passing;
  for (const std::string& name : names) {
    spans_->select_events(name);
    all.select_events(name);
    selected.follow(name, [&](const Event& event) {
      if (is_span_[event.type().index] == 0) return Flow::proceed;
      passing.emplace(event);
      return Flow::stop;
    });
  }
  selected.select_time(INT64_MIN, INT64_MAX);
  const auto advance = [&] {
    passing.reset();
    selected.iterate();
  };
  advance();

  const TimeRange& range = job_.range;
  analysis::SpanTracker tracker(all);
  uint64_t open_count = 0;  // Of the spans that began before the range's end.
  bool has_cut_kept = false;
  const auto close = [&](const analysis::Span& span, bool passes) {
    open_count -= span.begin_ns <= range.end_ns ? 1 : 0;
    return is_kept_[0][span.number] =
               (passes || span.is_marked) && range.overlaps(span.begin_ns, span.end_ns);
  };
  tracker.on_cut = [&](const analysis::Span& span) { has_cut_kept |= close(span, false); };
  all.follow_losses([&](const Loss& loss) { tracker.lose(loss); });
  for (const Event& event : all) {
    if (is_span_[event.type().index] == 0) continue;
    const int64_t time_ns = event.time_ns();
    if (time_ns > range.end_ns && open_count == 0) break;
    while (passing && passing->time_ns < time_ns) advance();
    const bool passes = passing == EventIdentity(event);
    if (passes) advance();

    has_cut_kept = false;
    if (is_beginning(event.type())) {
      tracker.begin(event).is_marked = passes;
      is_kept_[0].push_back(passes && time_ns <= range.end_ns);
      open_count += time_ns <= range.end_ns ? 1 : 0;
    } else if (const analysis::Span* const span = tracker.see_other(event)) {
      is_kept_[1].push_back(close(*span, passes));
    } else {
      is_kept_[1].push_back(has_cut_kept || (passes && range.overlaps(time_ns, time_ns)));
    }
  }
  for (std::vector<bool>& list : is_kept_) {
    while (!list.empty() && !list.back()) list.pop_back();
  }
}

const Event* EventSelector::next_kept() {
  while (next_[0] < is_kept_[0].size() || next_[1] < is_kept_[1].size()) {
    const Event* const event = spans_->next();
    if (event == nullptr) break;
    if (is_span_[event->type().index] == 0) continue;
    const size_t side = is_beginning(event->type()) ? 0 : 1;
    const size_t number = next_[side]++;
    if (number < is_kept_[side].size() && is_kept_[side][number]) return event;
  }
  return nullptr;
}

void EventSelector::first_pass(const std::set<std::string>& names, const Callback<Event>& on_event,
                               const Callback<Loss>& on_loss) {
  const Callback<Event> on_added = [&](const Event& event) {
    if (names.contains(event.name())) on_event(event);
  };
  // Followers let a reader skip the other events. They cannot be removed, so this needs a reader of its own.
  Reader reader = reader::reopen(job_.reader, job_.selection);
  for (const std::string& name : names) {
    reader.follow(name, [&](const Event& event) {
      if (kept_ != nullptr) pass_kept_before(&event, on_added);
      on_event(event);
    });
  }
  follow_losses(reader, on_added, on_loss);
  rewind_spans();
  reader.iterate();
  pass_kept_before(nullptr, on_added);
}

void EventSelector::follow_losses(Reader& reader, const Callback<Event>& on_added,
                                  const Callback<Loss>& on_loss) {
  reader.follow_losses([this, on_added, on_loss](const Loss& loss) {
    for (; kept_ != nullptr && kept_->time_ns() < loss.begin_ns; kept_ = next_kept()) {
      on_added(*kept_);
      ++added_count_;
    }
    on_loss(loss);
  });
}

void EventSelector::rewind_spans() {
  if (spans_) spans_->rewind();
  next_[0] = next_[1] = added_count_ = 0;
  kept_ = next_kept();
}

void EventSelector::pass_kept_before(const Event* selected, const Callback<Event>& on_event) {
  // A kept event with the same time may itself be selected and still to come, so it waits. Two span events
  // come in the same order from both readers, so then it need not.
  const auto comes_first = [&](const Event& kept) {
    return is_span_[selected->type().index] != 0 ? kept.time_ns() <= selected->time_ns()
                                                 : kept.time_ns() < selected->time_ns();
  };
  for (; kept_ != nullptr; kept_ = next_kept()) {
    if (selected != nullptr && EventIdentity(*kept_) == EventIdentity(*selected)) {
      kept_ = next_kept();
      return;
    }
    if (selected != nullptr && !comes_first(*kept_)) return;
    on_event(*kept_);
    ++added_count_;
  }
}

}  // namespace weft::convert
