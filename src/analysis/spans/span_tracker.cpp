#include "analysis/spans/span_tracker.hpp"

#include <algorithm>

#include "analysis/schedule/scheduler_events.hpp"

namespace weft::analysis {
namespace {

/// Spans that never end must not fill the memory, so the oldest are given up beyond these.
constexpr size_t most_open_spans = 1 << 18;
constexpr size_t most_nested_scopes = 1 << 14;

}  // namespace

SpanTracker::SpanTracker(const Reader& reader) : roles_(reader.event_types().size()) {
  std::unordered_map<std::string, uint32_t> kinds;
  for (const EventType* type : reader.event_types()) {
    if (type->name == resume_event)
      roles_[type->index] = {.step = Step::resume, .paused_ns = type->find("paused_ns")};
    const bool is_keyed = type->purpose == Purpose::keyed_begin || type->purpose == Purpose::keyed_end;
    const bool is_scope = type->purpose == Purpose::span_begin || type->purpose == Purpose::span_end;
    if (!is_scope && (!is_keyed || type->fields.empty())) continue;
    const bool is_begin = type->purpose == Purpose::span_begin || type->purpose == Purpose::keyed_begin;
    const auto [place, is_new] =
        kinds.try_emplace(type->name.substr(0, type->name.rfind('_')), static_cast<uint32_t>(names_.size()));
    if (is_new) names_.push_back(place->first);
    roles_[type->index] = {is_begin ? Step::begin : Step::end, place->second,
                           is_keyed ? type->fields.data() : nullptr, type->find("call_frame")};
  }
}

Span& SpanTracker::begin(const Event& event) {
  const Role& role = roles_[event.type().index];
  const int64_t pid = event.pid().value_or(0), tid = event.tid().value_or(0);
  ++event_count_;
  if (keyed_.size() + scopes_by_tid_.size() > most_open_spans) forget_oldest();
  // Filled in place: a copy would wait for the stores that made the original.
  Span& span = role.key != nullptr ? add_keyed(event, role, pid) : add_scope(event, role, tid);
  span.kind = role.kind;
  span.is_keyed = role.key != nullptr;
  span.begin_ns = event.time_ns();
  span.pid = pid;
  span.tid = tid;
  span.number = begun_count_++;
  return span;
}

Span& SpanTracker::add_keyed(const Event& event, const Role& role, int64_t pid) {
  const Key key = {role.kind, event.value(*role.key).bits()};
  // A key that is begun again was never ended.
  for (auto [place, last] = keyed_.equal_range(key); place != last; ++place) {
    if (place->second.pid == pid) return place->second = {};
  }
  return keyed_.emplace(key, Span())->second;
}

Span& SpanTracker::add_scope(const Event& event, const Role& role, int64_t tid) {
  std::vector<Scope>& scopes = scopes_by_tid_[tid];
  if (scopes.size() == most_nested_scopes)
    scopes.erase(scopes.begin(), scopes.begin() + most_nested_scopes / 2);
  Scope& scope = scopes.emplace_back();
  if (role.call_frame != nullptr) scope.call_frame = event.value(*role.call_frame).bits();
  return scope.span;
}

const Span* SpanTracker::end(const Event& event) {
  const Role& role = roles_[event.type().index];
  const int64_t tid = event.tid().value_or(0);
  ++event_count_;
  if (!(role.key != nullptr ? end_keyed(event, role) : end_scope(event, role, tid))) return nullptr;
  ++paired_count_;
  ended_.end_ns = std::max(event.time_ns(), ended_.begin_ns);
  ended_.end_tid = tid;
  return &ended_;
}

bool SpanTracker::end_scope(const Event& event, const Role& role, int64_t tid) {
  std::vector<Scope>* const scopes = scopes_by_tid_.find(tid);
  if (scopes == nullptr) return false;
  const uint64_t call_frame = role.call_frame != nullptr ? event.value(*role.call_frame).bits() : 0;
  // Those above it stay, as they may belong to another fibre.
  const auto scope = std::find_if(scopes->rbegin(), scopes->rend(), [&](const Scope& open) {
    return open.span.kind == role.kind && open.call_frame == call_frame;
  });
  if (scope == scopes->rend()) return false;
  ended_ = scope->span;
  scopes->erase(std::next(scope).base());
  constexpr size_t many_threads = 4096;
  if (scopes->empty() && scopes_by_tid_.size() > many_threads) scopes_by_tid_.erase(tid);
  // One loss can stand for several, with events between them.
  const int64_t* const lost_until = lost_until_by_tid_.size() != 0 ? lost_until_by_tid_.find(tid) : nullptr;
  if (lost_until == nullptr || ended_.begin_ns >= *lost_until || event.time_ns() < *lost_until) return true;
  cut(ended_, *lost_until);
  return false;
}

/// Two processes may use one key at once, so the end's own process comes first.
bool SpanTracker::end_keyed(const Event& event, const Role& role) {
  const auto [first, last] = keyed_.equal_range({role.kind, event.value(*role.key).bits()});
  if (first == last) return false;
  const int64_t pid = event.pid().value_or(0);
  const auto rank = [&](const auto& entry) {
    return std::pair(entry.second.pid != pid, entry.second.number);
  };
  const auto best = std::ranges::min_element(first, last, {}, rank);
  ended_ = best->second;
  keyed_.erase(best);
  return true;
}

void SpanTracker::cut(Span span, int64_t time_ns) const {
  span.end_ns = std::max(time_ns, span.begin_ns);
  on_cut(span);
}

void SpanTracker::cut_scopes(std::vector<Scope>& scopes, int64_t time_ns, const auto& is_cut) const {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (is_cut(*scope)) cut(scope->span, time_ns);
  }
  std::erase_if(scopes, is_cut);
}

void SpanTracker::lose(const Loss& loss) {
  if (loss.tid) {
    cut_scopes(scopes_by_tid_[*loss.tid], loss.begin_ns, [](const Scope&) { return true; });
    lost_until_by_tid_[*loss.tid] = loss.end_ns;
    return;
  }
  // The kernel's losses name no process. They can hold probes, but no tracepoints.
  const auto is_cut = [&](const Scope& open) {
    return loss.pid ? open.span.pid == loss.pid : open.call_frame != 0;
  };
  for (auto& [tid, scopes] : scopes_by_tid_) cut_scopes(scopes, loss.begin_ns, is_cut);
}

void SpanTracker::resume(const Event& event) {
  const Field* const length = roles_[event.type().index].paused_ns;
  const uint64_t paused_ns = length != nullptr ? event.value(*length).bits() : 0;
  const auto pause_ns = static_cast<int64_t>(static_cast<uint64_t>(event.time_ns()) - paused_ns);
  const int64_t time_ns = std::min(pause_ns, event.time_ns());
  for (auto& [tid, scopes] : scopes_by_tid_) cut_scopes(scopes, time_ns, [](const Scope&) { return true; });
  for (const auto& [key, span] : keyed_) cut(span, time_ns);
  keyed_.clear();
}

void SpanTracker::forget_oldest() {
  std::vector<uint64_t> numbers;
  for (const auto& [key, span] : keyed_) numbers.push_back(span.number);
  for (const auto& [tid, scopes] : scopes_by_tid_)
    numbers.push_back(scopes.empty() ? 0 : scopes.back().span.number);
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  std::erase_if(keyed_, [&](const auto& entry) { return entry.second.number <= *middle; });
  scopes_by_tid_.erase_if(
      [&](const auto& entry) { return entry.second.empty() || entry.second.back().span.number <= *middle; });
}

}  // namespace weft::analysis
