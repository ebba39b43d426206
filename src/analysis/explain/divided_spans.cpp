#include "analysis/explain/divided_spans.hpp"

#include "analysis/commands/critical_path.hpp"
#include "analysis/requests/request_division.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

void divide_requests(const Reader& reader, const SlowestSpans& slowest,
                     std::map<size_t, Division>& divisions) {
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
  RequestLog log(windows);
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
    divisions[place] = divide_request(*request, {span.begin_ns, span.end_ns}, log);
  }
}

}  // namespace

std::map<size_t, Division> divide_spans(Reader& reader, SlowestSpans& slowest) {
  std::map<size_t, Division> divisions;
  divide_requests(reader, slowest, divisions);
  const auto command = std::ranges::find_if(slowest.spans, &SlowSpan::is_command);
  if (command != slowest.spans.end())
    divisions[command - slowest.spans.begin()] = divide_command(*slowest.command, reader);
  return divisions;
}

}  // namespace weft::analysis
