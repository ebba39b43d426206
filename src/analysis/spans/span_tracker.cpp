#include "analysis/spans/span_tracker.hpp"

#include <algorithm>

#include "analysis/schedule/scheduler_events.hpp"

namespace weft::analysis {
namespace {

/// Spans that never end must not fill the memory, so the oldest are given up beyond these.
constexpr size_t most_open_spans = 1 << 18;
constexpr size_t most_nested_go_calls = 1 << 14;

/// An event's own fields can have any name, so they must not be looked at.
const Field* find_context(const EventType& type, std::string_view name) {
  const auto field = std::ranges::find(type.context, name, &Field::name);
  return field != type.context.end() ? &*field : nullptr;
}

/// Of the numbers that `number_of` gives for a map's values.
uint64_t median_of(const auto& map, const auto& number_of) {
  std::vector<uint64_t> numbers;
  numbers.reserve(map.size());
  for (const auto& [key, value] : map) numbers.push_back(number_of(value));
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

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
    Role& role = roles_[type->index];
    role = {is_begin ? Step::begin : Step::end, place->second, is_keyed ? type->fields.data() : nullptr,
            find_context(*type, "goroutine")};
    for (const auto& [name, form] : {std::pair("span_token", ScopeId::Form::token),
                                     std::pair("call_frame", ScopeId::Form::call_frame)}) {
      if (const Field* const field = find_context(*type, name)) {
        role.scope_id = field;
        role.form = form;
      }
    }
  }
  has_been_left_.resize(names_.size());
}

Span& SpanTracker::begin(const Event& event) {
  const Role& role = roles_[event.type().index];
  const int64_t pid = event.pid().value_or(0), tid = event.tid().value_or(0);
  ++event_count_;
  now_ns_ = event.time_ns();
  if (scopes_.size() > most_open_spans) scopes_.forget_older_half();
  const uint64_t goroutine = role.goroutine_of(event);
  const ScopeId id = role.scope_id_of(event);
  // Filled in place: a copy would wait for the stores that made the original.
  Span& span = role.key != nullptr ? add_keyed(event, role, pid)
               : goroutine != 0    ? add_go_call(role.kind, pid, goroutine, id.value)
                                   : scopes_.add(role.kind, pid, tid, id, begun_count_);
  span.kind = role.kind;
  span.is_keyed = role.key != nullptr || goroutine != 0;
  span.begin_ns = event.time_ns();
  span.pid = pid;
  span.tid = tid;
  span.number = begun_count_++;
  return span;
}

Span& SpanTracker::add_keyed(const Event& event, const Role& role, int64_t pid) {
  if (keyed_.size() > most_open_spans) forget_older_keyed();
  const Key key = {role.kind, event.value(*role.key).bits()};
  // A key that is begun again was never ended.
  for (auto [place, last] = keyed_.equal_range(key); place != last; ++place) {
    if (place->second.pid == pid) return place->second = {};
  }
  return keyed_.emplace(key, Span())->second;
}

Span& SpanTracker::add_go_call(uint32_t kind, int64_t pid, uint64_t goroutine, uint64_t call_frame) {
  if (go_calls_.size() > most_open_spans) forget_older_go_calls();
  std::vector<GoCall>& calls = go_calls_[{pid, goroutine}];
  // A panic has left the call that was in this frame before. A call of another kind may be its wrapper.
  if (call_frame != 0 && !calls.empty() && calls.back().call_frame == call_frame &&
      calls.back().span.kind == kind) {
    has_been_left_[kind] = true;
    leave(calls.back().span);
    calls.pop_back();
  }
  if (calls.size() == most_nested_go_calls)
    calls.erase(calls.begin(), calls.begin() + most_nested_go_calls / 2);
  return calls.emplace_back(GoCall{{}, call_frame}).span;
}

const Span* SpanTracker::end(const Event& event) {
  const Role& role = roles_[event.type().index];
  const int64_t tid = event.tid().value_or(0);
  ++event_count_;
  now_ns_ = event.time_ns();
  const uint64_t goroutine = role.goroutine_of(event);
  const bool is_paired = role.key != nullptr ? end_keyed(event, role)
                         : goroutine != 0    ? end_go_call(event, role, goroutine)
                                             : end_scope(event, role, tid);
  if (!is_paired) return nullptr;
  ++paired_count_;
  ended_.end_ns = std::max(event.time_ns(), ended_.begin_ns);
  ended_.end_tid = tid;
  return &ended_;
}

bool SpanTracker::end_scope(const Event& event, const Role& role, int64_t tid) {
  if (!scopes_.take(role.kind, event.pid().value_or(0), tid, role.scope_id_of(event), ended_)) return false;
  // One loss can stand for several, with events between them.
  const int64_t* const lost_until = lost_until_by_tid_.size() != 0 ? lost_until_by_tid_.find(tid) : nullptr;
  if (lost_until == nullptr || ended_.begin_ns >= *lost_until || event.time_ns() < *lost_until) return true;
  cut({ended_}, *lost_until);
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

/// A goroutine's calls nest, so those within the one that ends have been left by a panic.
bool SpanTracker::end_go_call(const Event& event, const Role& role, uint64_t goroutine) {
  const auto place = go_calls_.find({event.pid().value_or(0), goroutine});
  if (place == go_calls_.end()) return false;
  std::vector<GoCall>& calls = place->second;
  const uint64_t call_frame = role.scope_id_of(event).value;
  const auto call = std::find_if(calls.rbegin(), calls.rend(), [&](const GoCall& open) {
    return open.span.kind == role.kind && open.call_frame == call_frame;
  });
  if (call == calls.rend()) return false;
  ended_ = call->span;
  for (auto left = calls.rbegin(); left != call; ++left) {
    has_been_left_[left->span.kind] = true;
    leave(left->span);
  }
  calls.erase(std::next(call).base(), calls.end());
  if (calls.empty()) go_calls_.erase(place);
  return true;
}

void SpanTracker::leave(Span span) const {
  span.end_ns = std::max(now_ns_, span.begin_ns);
  on_left(span);
}

void SpanTracker::cut(std::vector<Span> spans, int64_t time_ns) const {
  std::ranges::sort(spans, std::greater(), &Span::number);
  for (Span& span : spans) {
    span.end_ns = std::max(time_ns, span.begin_ns);
    on_cut(span);
  }
}

/// With no `pid`, those of every process.
void SpanTracker::take_go_calls(std::optional<int64_t> pid, std::vector<Span>& taken) {
  const auto first = pid ? go_calls_.lower_bound({*pid, 0}) : go_calls_.begin();
  const auto last = pid ? go_calls_.upper_bound({*pid, UINT64_MAX}) : go_calls_.end();
  for (auto place = first; place != last; ++place) {
    for (const GoCall& call : place->second) taken.push_back(call.span);
  }
  go_calls_.erase(first, last);
}

void SpanTracker::lose(const Loss& loss) {
  std::vector<Gap>& gaps = gaps_[loss.pid.value_or(0)];
  if (gaps.empty() || gaps.back().end_ns < loss.begin_ns) {
    gaps.push_back({loss.begin_ns, loss.end_ns});
  } else {
    gaps.back() = {std::min(gaps.back().begin_ns, loss.begin_ns), std::max(gaps.back().end_ns, loss.end_ns)};
  }

  std::vector<Span> spans;
  take_go_calls(loss.pid, spans);
  if (loss.tid) {
    scopes_.take_thread(*loss.tid, spans);
    lost_until_by_tid_[*loss.tid] = loss.end_ns;
  } else {
    // The kernel's losses name no process. They can hold probes, but no tracepoints.
    const auto is_cut = [&](const Scope& open) {
      return loss.pid ? open.span.pid == loss.pid : open.id.form == ScopeId::Form::call_frame;
    };
    scopes_.take_if(is_cut, spans);
  }
  cut(std::move(spans), loss.begin_ns);
}

void SpanTracker::resume(const Event& event) {
  const Field* const length = roles_[event.type().index].paused_ns;
  const uint64_t paused_ns = length != nullptr ? event.value(*length).bits() : 0;
  const auto pause_ns = static_cast<int64_t>(static_cast<uint64_t>(event.time_ns()) - paused_ns);
  std::vector<Span> spans;
  scopes_.take_if([](const Scope&) { return true; }, spans);
  take_go_calls(std::nullopt, spans);
  for (const auto& [key, span] : keyed_) spans.push_back(span);
  keyed_.clear();
  cut(std::move(spans), std::min(pause_ns, event.time_ns()));
}

void SpanTracker::for_each_open(const std::function<void(const OpenSpan&)>& visit) const {
  // A function that has been left once with no end may have been left so at its last call too.
  std::vector<bool> has_been_left = has_been_left_;
  scopes_.for_each([&](const Scope& scope) {
    if (scope.fate == Scope::Fate::left) has_been_left[scope.span.kind] = true;
  });

  std::vector<OpenSpan> spans;
  const auto add = [&](const Span& span, bool is_call, bool is_doubtful) {
    OpenSpan& open = spans.emplace_back(OpenSpan{.span = span, .is_call = is_call});
    open.span.end_ns = span.begin_ns;
    open.span.end_tid = span.tid;
    if (is_doubtful) open.open_until_ns = span.begin_ns;
    for (const int64_t pid : {span.pid, int64_t{0}}) {
      const auto gaps = gaps_.find(pid);
      if (gaps == gaps_.end()) continue;
      const auto gap = std::ranges::lower_bound(gaps->second, span.begin_ns, {}, &Gap::end_ns);
      if (gap != gaps->second.end())
        open.open_until_ns = std::min(open.open_until_ns, std::max(gap->begin_ns, span.begin_ns));
    }
  };
  scopes_.for_each([&](const Scope& scope) {
    if (scope.fate == Scope::Fate::left) return;
    const bool is_unsure = scope.fate == Scope::Fate::unsure && !scopes_.has_fibres(scope.span.pid);
    add(scope.span, scope.id.form == ScopeId::Form::call_frame,
        is_unsure || (has_been_left[scope.span.kind] && !scope.id.is_in_coroutine()));
  });
  for (const auto& [owner, calls] : go_calls_) {
    for (const GoCall& call : calls) add(call.span, true, has_been_left[call.span.kind]);
  }
  for (const auto& [key, span] : keyed_) add(span, false, false);

  std::ranges::sort(spans, {}, [](const OpenSpan& open) { return open.span.number; });
  for (const OpenSpan& open : spans) visit(open);
}

void SpanTracker::forget_older_keyed() {
  const uint64_t middle = median_of(keyed_, [](const Span& span) { return span.number; });
  std::erase_if(keyed_, [&](const auto& entry) { return entry.second.number <= middle; });
}

void SpanTracker::forget_older_go_calls() {
  const auto latest = [](const std::vector<GoCall>& calls) { return calls.back().span.number; };
  const uint64_t middle = median_of(go_calls_, latest);
  std::erase_if(go_calls_, [&](const auto& entry) { return latest(entry.second) <= middle; });
}

}  // namespace weft::analysis
