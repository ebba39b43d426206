#include "analysis/profiles/span_scope.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/same_process.hpp"
#include "base/error.hpp"
#include "base/names.hpp"

namespace weft::analysis {
namespace {

bool is_by_key(const EventType& type) { return model::meaning_of(type).span.pairing == model::Pairing::key; }

}  // namespace

SpanScope::SpanScope(const Reader& reader, const std::vector<std::string>& patterns, bool keeps_past)
    : tracker_(reader), patterns_(patterns), keeps_past_(keeps_past) {
  if (patterns.empty()) return;
  tracker_.on_cut = tracker_.on_abandoned = [this](const Span& span) { leave(span); };
  is_wanted_.resize(tracker_.names().size());
  for (const std::string& pattern : patterns) {
    bool is_keyed = false;
    bool is_scope = false;
    for (const EventType* type : reader.event_types()) {
      if (!tracker_.begins(*type) || !event_matches(pattern, tracker_.names()[tracker_.kind_of(*type)]))
        continue;
      (is_by_key(*type) ? is_keyed : is_scope) = true;
      is_wanted_[tracker_.kind_of(*type)] = true;
    }
    if (is_scope || (!is_keyed && tracker_.takes_names_from_fields())) continue;
    if (is_keyed) {
      throw Error(EINVAL, fmt::format("the span '{}' cannot be profiled", pattern),
                  "it is keyed, so it belongs to no one thread", "'weft explain' says where its time went");
    }
    const std::string suggestion = suggest_names(pattern, tracker_.names());
    throw Error(ENOENT, fmt::format("the trace has no span '{}'", pattern), {},
                suggestion.empty() ? "'weft explain' lists its spans" : suggestion);
  }
}

void SpanScope::track(const Event& event) {
  if (tracker_.begins(event.type())) {
    Span& span = tracker_.begin(event);
    if (span.kind == is_wanted_.size()) {
      const auto fits = [&](const std::string& pattern) {
        return event_matches(pattern, tracker_.names()[span.kind]);
      };
      is_wanted_.push_back(is_wanted_[span.family] || std::ranges::any_of(patterns_, fits));
    }
    span.is_marked = is_wanted_[span.kind] && !is_by_key(event.type());
    if (!span.is_marked) return;
    if (!is_inside(span.tid)) periods_[span.tid].push_back({span.begin_ns});
    open_[span.tid].emplace(span.number, span.pid);
  } else if (const Span* const span = tracker_.see_other(event)) {
    moved_count_ += span->is_marked && span->end_tid != span->tid ? 1 : 0;
    leave(*span);
  }
}

void SpanScope::leave(const Span& span) {
  const auto open = span.is_marked ? open_.find(span.tid) : open_.end();
  if (open != open_.end() && open->second.erase(span.number) != 0 && open->second.empty())
    close(span.tid, span.end_ns);
}

void SpanScope::close(int64_t tid, int64_t end_ns) {
  open_.erase(tid);
  periods_[tid].back().end_ns = end_ns;
  if (!keeps_past_) periods_.erase(tid);
}

void SpanScope::lose(const Loss& loss) {
  tracker_.lose(loss);
  std::vector<int64_t> threads;
  for (const auto& [tid, periods] : periods_) {
    if (loss.tid.value_or(tid) == tid && is_inside(tid)) threads.push_back(tid);
  }
  for (const int64_t tid : threads) close(tid, loss.begin_ns);
}

bool SpanScope::contains(const Event& event) const {
  if (is_wanted_.empty()) return true;
  const auto open = open_.find(event.tid().value_or(0));
  return open != open_.end() && std::ranges::any_of(open->second, [&](const auto& span) {
           return may_be_same_process(span.second, event.pid().value_or(0));
         });
}

bool SpanScope::is_inside(int64_t tid) const {
  const auto found = periods_.find(tid);
  return found != periods_.end() && found->second.back().end_ns == still_open;
}

int64_t SpanScope::take_overlap(int64_t tid, int64_t begin_ns, int64_t end_ns) {
  if (is_wanted_.empty()) return end_ns - begin_ns;
  const auto found = periods_.find(tid);
  if (found == periods_.end()) return 0;
  std::deque<Period>& periods = found->second;
  int64_t overlap_ns = 0;
  for (; !periods.empty() && periods.front().begin_ns < end_ns; periods.pop_front()) {
    overlap_ns += std::max<int64_t>(
        0, std::min(periods.front().end_ns, end_ns) - std::max(periods.front().begin_ns, begin_ns));
    if (periods.front().end_ns > end_ns) break;
  }
  if (periods.empty()) periods_.erase(found);
  return overlap_ns;
}

}  // namespace weft::analysis
