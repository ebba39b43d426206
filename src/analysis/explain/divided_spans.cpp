#include "analysis/explain/divided_spans.hpp"

#include "analysis/commands/critical_path.hpp"
#include "analysis/goroutines/goroutine_division.hpp"
#include "analysis/requests/goroutine_requests.hpp"
#include "analysis/requests/request_division.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

using DividedSpans = std::map<size_t, DividedSpan>;

/// Reads what goroutines did during the slowest spans, and divides those of the spans that are calls in one.
GoroutineLog divide_calls(const Reader& reader, const SlowestSpans& slowest, StackTable& stacks,
                          DividedSpans& divided) {
  std::multimap<std::pair<int64_t, int64_t>, size_t> places;  // By a call's first time and thread.
  std::vector<TimeWindow> windows;
  for (size_t place = 0; place < slowest.spans.size(); ++place) {
    const Span& span = slowest.spans[place].span;
    const bool is_call = is_call_in_goroutine(span, slowest.kinds[span.kind]);
    if (is_call) places.emplace(std::pair(span.begin_ns, span.tid), place);
    if (is_call || slowest.kinds[span.kind].is_request) windows.push_back({span.begin_ns, span.end_ns});
  }
  GoroutineLog log(windows, stacks);
  std::set<std::string> names = GoroutineLog::event_names(reader);
  if (names.empty() || windows.empty()) return log;
  const auto goroutine_field_of = [](const EventType& type) {
    const model::Meaning& meaning = model::meaning_of(type);
    const bool begins_call =
        meaning.role == model::Role::span_begin && meaning.span.pairing == model::Pairing::call;
    return begins_call ? meaning.span.goroutine : nullptr;
  };
  for (const EventType* type : reader.event_types()) {
    if (!places.empty() && goroutine_field_of(*type) != nullptr) names.insert(type->name);
  }
  // An interval is reported when it ends, which can be at any later time.
  Reader copy =
      reader::reopen(reader, {.begin_ns = std::ranges::min(windows, {}, &TimeWindow::begin_ns).begin_ns});
  std::map<size_t, uint64_t> goroutines;
  for (const std::string& name : names) {
    copy.follow(name, [&](const Event& event) {
      const Field* const field = goroutine_field_of(event.type());
      if (field == nullptr) return log.see(event);
      for (auto [call, last] = places.equal_range({event.time_ns(), event.tid().value_or(0)}); call != last;
           ++call)
        goroutines[call->second] = event.value(*field).bits();
    });
  }
  copy.iterate();
  log.finish();
  for (const auto& [place, goroutine] : goroutines) {
    const SlowSpan& slow = slowest.spans[place];
    const Span& span = slow.span;
    if (!log.has_process(span.pid)) continue;
    GoroutineDivider divider(log, span.duration_ns());
    for (const GoroutineInterval& interval :
         log.between({span.pid, goroutine}, {span.begin_ns, span.tid},
                     {span.end_ns, slow.is_unfinished ? 0 : span.end_tid}))
      divider.add(span.pid, interval);
    divided[place] = {std::move(divider).finish(), goroutine};
  }
  return log;
}

void divide_requests(const Reader& reader, const SlowestSpans& slowest, const GoroutineLog& goroutines,
                     StackTable& stacks, DividedSpans& divided) {
  std::unordered_map<uint64_t, size_t> places_by_id;
  std::vector<TimeWindow> windows;
  for (size_t place = 0; place < slowest.spans.size(); ++place) {
    const Span& span = slowest.spans[place].span;
    if (!slowest.kinds[span.kind].is_request) continue;
    places_by_id.emplace(RequestLog::id_of(span.slot, span.request_key), place);
    windows.push_back({span.begin_ns, span.end_ns});
  }
  if (windows.empty()) return;

  // The request that the slow ones are queued behind can have begun long before, and outside the range.
  const int64_t last_ns = std::ranges::max(windows, {}, &TimeWindow::end_ns).end_ns;
  Reader copy = reader::reopen(reader, {.end_ns = last_ns});
  RequestLog log(windows, &stacks);
  std::map<size_t, std::shared_ptr<const LoggedRequest>> requests;
  for (const std::string& name : RequestLog::event_names(reader)) {
    copy.follow(name, [&](const Event& event) {
      const std::shared_ptr<const LoggedRequest> begun = log.see(event);
      const auto wanted = begun ? places_by_id.find(begun->id) : places_by_id.end();
      if (wanted != places_by_id.end() && slowest.spans[wanted->second].span.begin_ns == begun->begin_ns)
        requests[wanted->second] = begun;
    });
  }
  copy.iterate();
  log.finish();
  for (const auto& [place, request] : requests) {
    const Span& span = slowest.spans[place].span;
    divided[place] = {divide_request(*request, {span.begin_ns, span.end_ns}, log, goroutines),
                      last_goroutine_of(*request)};
  }
}

}  // namespace

DividedSpans divide_spans(Reader& reader, SlowestSpans& slowest, StackTable& stacks) {
  DividedSpans divided;
  const GoroutineLog goroutines = divide_calls(reader, slowest, stacks, divided);
  divide_requests(reader, slowest, goroutines, stacks, divided);
  const auto command = std::ranges::find_if(slowest.spans, &SlowSpan::is_command);
  if (command != slowest.spans.end())
    divided[command - slowest.spans.begin()] = {divide_command(*slowest.command, reader)};
  return divided;
}

}  // namespace weft::analysis
