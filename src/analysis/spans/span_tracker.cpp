#include "analysis/spans/span_tracker.hpp"

#include "analysis/spans/keyed_spans.hpp"
#include "analysis/spans/probe_spans.hpp"
#include "analysis/spans/scope_spans.hpp"

namespace weft::analysis {

SpanTracker::SpanTracker(const Reader& reader) {
  const auto on_leaving = [this](const Span& span) { leave(span); };
  auto scopes = std::make_unique<ScopeSpans>(
      on_leaving, [this](const Span& span, int64_t time_ns) { cut({span}, time_ns); });
  sources_[model::Pairing::call] = std::make_unique<ProbeSpans>(*scopes, on_leaving);
  sources_[model::Pairing::scope] = std::move(scopes);
  sources_[model::Pairing::key] = std::make_unique<KeyedSpans>();

  for (const EventType* type : reader.event_types()) {
    const model::Meaning& meaning = model::meaning_of(*type);
    Plan& plan = plans_.emplace_back(Plan{meaning.role});
    if (meaning.is_span())
      plan = {meaning.role, kind_named(meaning.span.name), sources_.at(meaning.span.pairing).get(),
              &meaning.span};
  }
  family_count_ = names_.size();
}

uint32_t SpanTracker::kind_named(std::string_view name) {
  const auto [place, is_new] = kinds_by_name_.emplace(name, static_cast<uint32_t>(names_.size()));
  if (is_new) names_.push_back(place->first);
  return place->second;
}

uint32_t SpanTracker::kind_from_field(const Event& event, const Plan& plan) {
  const Value name = event.value(*plan.meaning->name_field);
  if (name.kind() != Kind::string || name.text().empty()) return plan.family;
  if (const auto known = kinds_by_name_.find(name.text()); known != kinds_by_name_.end())
    return known->second;
  return names_.size() - family_count_ < max_field_names ? kind_named(name.text()) : plan.family;
}

[[gnu::always_inline]] inline SpanEvent SpanTracker::note_event(const Event& event, const Plan& plan) {
  ++event_count_;
  now_ns_ = event.time_ns();
  return {event, *plan.meaning, plan.family, event.pid().value_or(0), event.tid().value_or(0)};
}

Span& SpanTracker::begin(const Event& event) {
  const Plan& plan = plans_[event.type().index];
  const SpanEvent begin = note_event(event, plan);
  // Filled in place: a copy would wait for the stores that made the original.
  Span& span = plan.source->begin(begin, begun_count_);
  span.family = plan.family;
  span.kind = plan.meaning->name_field != nullptr ? kind_from_field(event, plan) : plan.family;
  span.begin_ns = event.time_ns();
  span.pid = begin.pid;
  span.tid = begin.tid;
  span.number = begun_count_++;
  return span;
}

const Span* SpanTracker::end(const Event& event) {
  const Plan& plan = plans_[event.type().index];
  const SpanEvent end = note_event(event, plan);
  if (!plan.source->end(end, ended_)) return nullptr;
  ++paired_count_;
  ended_.end_ns = std::max(event.time_ns(), ended_.begin_ns);
  ended_.end_tid = end.tid;
  return &ended_;
}

void SpanTracker::leave(Span span) const {
  span.end_ns = std::max(now_ns_, span.begin_ns);
  on_abandoned(span);
}

void SpanTracker::cut(std::vector<Span> spans, int64_t time_ns) const {
  std::ranges::sort(spans, std::greater(), &Span::number);
  for (Span& span : spans) {
    span.end_ns = std::max(time_ns, span.begin_ns);
    on_cut(span);
  }
}

void SpanTracker::lose(const Loss& loss) {
  std::vector<LostTime>& times = lost_times_[loss.pid.value_or(0)];
  if (times.empty() || times.back().end_ns < loss.begin_ns) {
    times.push_back({loss.begin_ns, loss.end_ns});
  } else {
    times.back() = {std::min(times.back().begin_ns, loss.begin_ns),
                    std::max(times.back().end_ns, loss.end_ns)};
  }
  std::vector<Span> spans;
  for (const auto& [pairing, source] : sources_) source->take_lost(loss, spans);
  cut(std::move(spans), loss.begin_ns);
}

void SpanTracker::resume(const Event& event) {
  const uint64_t paused_ns = event.value(*model::meaning_of(event.type()).paused_ns).bits();
  const auto pause_ns = static_cast<int64_t>(static_cast<uint64_t>(event.time_ns()) - paused_ns);
  std::vector<Span> spans;
  for (const auto& [pairing, source] : sources_) source->take_all(spans);
  cut(std::move(spans), std::min(pause_ns, event.time_ns()));
}

void SpanTracker::for_each_open(const std::function<void(const OpenSpan&)>& visit) const {
  std::vector<OpenSpan> spans;
  const auto add = [&](const Span& span, bool is_call, bool is_doubtful) {
    OpenSpan& open = spans.emplace_back(OpenSpan{.span = span, .is_call = is_call});
    open.span.end_ns = span.begin_ns;
    open.span.end_tid = span.tid;
    if (is_doubtful) open.open_until_ns = span.begin_ns;
    for (const int64_t pid : {span.pid, int64_t{0}}) {
      const auto times = lost_times_.find(pid);
      if (times == lost_times_.end()) continue;
      const auto lost = std::ranges::lower_bound(times->second, span.begin_ns, {}, &LostTime::end_ns);
      if (lost != times->second.end())
        open.open_until_ns = std::min(open.open_until_ns, std::max(lost->begin_ns, span.begin_ns));
    }
  };
  for (const auto& [pairing, source] : sources_) source->for_each_open(add);
  std::ranges::sort(spans, {}, [](const OpenSpan& open) { return open.span.number; });
  for (const OpenSpan& open : spans) visit(open);
}

}  // namespace weft::analysis
