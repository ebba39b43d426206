#include "analysis/spans/span_tracker.hpp"

#include <fmt/core.h>

#include "model/trace.hpp"

namespace weft::analysis {

SpanTracker::SpanTracker(const Reader& reader, const std::optional<EventPair>& between) {
  if (between) between_ = roles_between(reader, *between);
  for (const EventType* type : reader.event_types()) {
    const model::Meaning& meaning = model::meaning_of(*type);
    Plan& plan = plans_.emplace_back(between && meaning.role != model::Role::resume
                                         ? Plan{between_[type->index].role, 0, &between_[type->index].span}
                                         : Plan{meaning.role, 0, &meaning.span});
    if (begins(*type) || ends(*type)) plan.family = kind_named(plan.meaning->name);
  }
  family_count_ = names_.size();
}

uint32_t SpanTracker::kind_named(std::string_view name) {
  const auto [place, is_new] = kinds_by_name_.emplace(name, static_cast<uint32_t>(names_.size()));
  if (is_new) names_.push_back(place->first);
  return place->second;
}

bool SpanTracker::takes_names_from_fields() const {
  return std::ranges::any_of(plans_, [](const Plan& plan) { return plan.meaning->name_field != nullptr; });
}

uint32_t SpanTracker::kind_from_field(const Event& event, const Plan& plan) {
  const Value name = event.value(*plan.meaning->name_field);
  if (plan.meaning->pairing == model::Pairing::depth) return kind_of_function(event.type(), name, plan);
  return name.kind() == Kind::string ? bounded_kind(name.text(), plan) : plan.family;
}

uint32_t SpanTracker::bounded_kind(std::string_view name, const Plan& plan) {
  if (name.empty()) return plan.family;
  if (const auto known = kinds_by_name_.find(name); known != kinds_by_name_.end()) return known->second;
  return names_.size() - family_count_ < max_field_names ? kind_named(name) : plan.family;
}

uint32_t SpanTracker::kind_of_function(const EventType& type, const Value& function, const Plan& plan) {
  const auto kind_of = [&](std::string_view name) {
    return bounded_kind(fmt::format("{}:{}", plan.meaning->name, name), plan);
  };
  if (function.kind() == Kind::string) return kind_of(function.text());
  const std::pair key(type.index, function.bits());
  if (const auto known = kinds_by_address_.find(key); known != kinds_by_address_.end()) return known->second;
  const std::string_view name = type.printer ? type.printer->function_at(function.bits()) : "";
  const uint32_t kind = name.empty() ? kind_of(fmt::format("{:#x}", function.bits())) : kind_of(name);
  if (kind != plan.family) kinds_by_address_.emplace(key, kind);
  return kind;
}

[[gnu::always_inline]] inline spans::SpanEvent SpanTracker::input_of(const Event& event, const Plan& plan) {
  using Form = spans::ScopeId::Form;
  const model::SpanMeaning& meaning = *plan.meaning;
  spans::SpanEvent result = {meaning.pairing, plan.family, event.time_ns(), event.pid().value_or(0),
                             event.tid().value_or(0)};
  if (meaning.call_frame != nullptr) {
    result.scope = {Form::call_frame, event.value(*meaning.call_frame).bits()};
  } else if (meaning.token != nullptr) {
    result.scope = {Form::token, event.value(*meaning.token).bits()};
  }
  if (const Field* const key = meaning.pairing == model::Pairing::key ? meaning.key : meaning.goroutine) {
    const Value value = event.value(*key);
    result.key = value.kind() == Kind::string ? std::hash<std::string_view>()(value.text()) : value.bits();
  }
  if (meaning.depth != nullptr) {
    result.depth = static_cast<int32_t>(event.value(*meaning.depth).bits());
    result.cpu = event.cpu().value_or(0);
  }
  result.is_cut = meaning.is_cut != nullptr && event.value(*meaning.is_cut).bits() != 0;
  return result;
}

Span& SpanTracker::begin(const Event& event) {
  const Plan& plan = plans_[event.type().index];
  Span& span = SpanPairer::begin(input_of(event, plan));
  if (plan.meaning->name_field != nullptr) span.kind = kind_from_field(event, plan);
  return span;
}

const Span* SpanTracker::end(const Event& event) {
  return SpanPairer::end(input_of(event, plans_[event.type().index]));
}

void SpanTracker::lose(const Loss& loss) {
  std::vector<LostTime>& times = lost_times_[loss.pid.value_or(0)];
  if (times.empty() || times.back().end_ns < loss.begin_ns) {
    times.push_back({loss.begin_ns, loss.end_ns});
  } else {
    times.back() = {std::min(times.back().begin_ns, loss.begin_ns),
                    std::max(times.back().end_ns, loss.end_ns)};
  }
  // Either of any two events may be among those of any loss.
  between_.empty() ? SpanPairer::lose(loss) : pause(loss.begin_ns);
}

void SpanTracker::resume(const Event& event) {
  const uint64_t paused_ns = event.value(*model::meaning_of(event.type()).paused_ns).bits();
  const auto pause_ns = static_cast<int64_t>(static_cast<uint64_t>(event.time_ns()) - paused_ns);
  pause(std::min(pause_ns, event.time_ns()));
}

void SpanTracker::for_each_open(const std::function<void(const OpenSpan&)>& visit) const {
  std::vector<OpenSpan> spans;
  const auto add = [&](const Span& span, bool is_call, bool is_doubtful) {
    OpenSpan& open =
        spans.emplace_back(OpenSpan{.span = span, .is_call = is_call, .is_doubtful = is_doubtful});
    open.span.end_ns = span.begin_ns;
    open.span.end_tid = span.tid;
    for (const int64_t pid : {span.pid, int64_t{0}}) {
      const auto times = lost_times_.find(pid);
      if (times == lost_times_.end()) continue;
      const auto lost = std::ranges::lower_bound(times->second, span.begin_ns, {}, &LostTime::end_ns);
      if (lost != times->second.end())
        open.open_until_ns = std::min(open.open_until_ns, std::max(lost->begin_ns, span.begin_ns));
    }
  };
  SpanPairer::for_each_open(add);
  std::ranges::sort(spans, {}, [](const OpenSpan& open) { return open.span.number; });
  for (const OpenSpan& open : spans) visit(open);
}

}  // namespace weft::analysis
