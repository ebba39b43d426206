#include "spans/scope_spans.hpp"

#include <set>

namespace weft::spans {

Span& ScopeSpans::begin(const SpanEvent& begin, uint64_t number) {
  if (open_.size() > max_open_spans) open_.forget_older_half();
  return open_.add(begin.family, begin.pid, begin.tid, begin.scope, number);
}

bool ScopeSpans::end(const SpanEvent& end, Span& ended) {
  if (!open_.take(end.family, end.pid, end.tid, end.scope.as_begun(), ended)) return false;
  ended.was_suspended =
      end.scope.was_suspended() || (end.scope.form == ScopeId::Form::call_frame && open_.has_fibres(end.pid));
  // A loss can be several merged ones with events between them, so a span that began during it may have lost
  // its real end.
  const int64_t* const lost_until =
      lost_until_by_tid_.size() != 0 ? lost_until_by_tid_.find(end.tid) : nullptr;
  if (lost_until == nullptr || ended.begin_ns >= *lost_until || end.time_ns < *lost_until) return true;
  on_cut_(ended, *lost_until);
  return false;
}

void ScopeSpans::take_lost(const Loss& loss, std::vector<Span>& taken) {
  if (loss.tid) {
    open_.take_thread(*loss.tid, taken);
    lost_until_by_tid_[*loss.tid] = loss.end_ns;
    return;
  }
  // The kernel's losses name no process. They can hold probes, but no tracepoints.
  const auto is_cut = [&](const Scope& scope) {
    return loss.pid ? scope.span.pid == loss.pid : scope.id.form == ScopeId::Form::call_frame;
  };
  open_.take_if(is_cut, taken);
}

void ScopeSpans::take_all(std::vector<Span>& taken) {
  open_.take_if([](const Scope&) { return true; }, taken);
}

void ScopeSpans::for_each_open(const OnOpen& on_open) const {
  // If one call of a function was abandoned, its last call may have been too.
  std::set<uint32_t> abandoned_families;
  open_.for_each([&](const Scope& scope) {
    if (scope.status == Scope::Status::abandoned) abandoned_families.insert(scope.span.family);
  });
  open_.for_each([&](const Scope& scope) {
    if (scope.status == Scope::Status::abandoned) return;
    const bool is_unsure = scope.status == Scope::Status::unsure && !open_.has_fibres(scope.span.pid);
    Span span = scope.span;
    span.was_suspended = scope.id.is_in_coroutine() || open_.has_fibres(span.pid);
    on_open(span, scope.id.form == ScopeId::Form::call_frame,
            is_unsure || (abandoned_families.contains(scope.span.family) && !scope.id.is_in_coroutine()));
  });
}

}  // namespace weft::spans
