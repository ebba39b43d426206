#include "analysis/requests/request_log.hpp"

#include "analysis/python_frames.hpp"
#include "spans/span_source.hpp"

namespace weft::analysis {
namespace {

using Action = RequestStep::Action;

constexpr size_t max_calls_of_request = 1 << 16;
/// On one connection. A client may read a reply only after it has sent a few more calls.
constexpr size_t max_unlinked_requests = 256, max_unlinked_answered = 4;

uint64_t bits_of(const Event& event, const Field* field) { return event.value(*field).bits(); }

std::string text_of_field(const Event& event, const Field* field) {
  const Value value = event.value(*field);
  return std::string(value.kind() == Kind::string ? value.text() : "");
}

uint64_t goroutine_of(const Event& event) {
  const Field* const field = model::meaning_of(event.type()).goroutine.id;
  return field != nullptr ? bits_of(event, field) : 0;
}

/// A length of time from a field, which moves the event's time no further than the clock goes.
int64_t bounded_ns(const Event& event, const Field* field, int64_t room_ns) {
  return static_cast<int64_t>(std::min<uint64_t>(bits_of(event, field), room_ns));
}

void forget_oldest(auto& entries, const auto& request_of) {
  if (entries.size() > spans::SpanSource::max_open_spans)
    spans::erase_older_half(
        entries, [&](const auto& entry) { return static_cast<uint64_t>(request_of(entry)->begin_ns); });
}

}  // namespace

RequestLog::RequestLog(std::vector<TimeWindow> windows, StackTable* stacks)
    : windows_(merge_windows(std::move(windows))), stacks_(stacks) {}

std::set<std::string> RequestLog::event_names(const Reader& reader) {
  std::set<std::string> names;
  for (const EventType* type : reader.event_types()) {
    if (model::meaning_of(*type).is_of_request()) names.insert(type->name);
  }
  return names;
}

uint64_t RequestLog::id_of(const Event& event) {
  return id_of(event.type().trace, bits_of(event, model::meaning_of(event.type()).request.key));
}

std::pair<size_t, bool> RequestLog::locate(int64_t time_ns) const {
  const auto window = std::ranges::lower_bound(windows_, time_ns, {}, &TimeWindow::end_ns);
  return {window - windows_.begin(), window != windows_.end() && window->begin_ns <= time_ns};
}

void RequestLog::add_step(RequestStep step, const Shared& request) {
  const auto place = locate(step.time_ns);
  if (place.first == windows_.size()) return;
  if (place.second && request) request->steps.push_back(step);
  step.request = request;
  if (place.second && request && step.goroutine != 0)
    goroutine_steps_[{request->pid, step.goroutine}].push_back(step);
  std::vector<RequestStep>& steps = steps_[step.tid];
  if (place.second || steps.empty() || locate(steps.back().time_ns) != place) {
    steps.push_back(std::move(step));
  } else if (step.time_ns > steps.back().time_ns) {
    steps.back() = std::move(step);
  }
}

RequestLog::Shared RequestLog::begin(const Event& event, const model::Meaning& meaning) {
  const model::RequestMeaning& fields = meaning.request;
  const int64_t time_ns = event.time_ns();
  const Shared request = std::make_shared<LoggedRequest>(LoggedRequest{
      .id = id_of(event),
      .kind = &meaning.span,
      .name = text_of_field(event, fields.name),
      .peer = text_of_field(event, fields.peer),
      .link = bits_of(event, fields.link),
      .begin_ns = time_ns,
      .read_ns = time_ns + bounded_ns(event, fields.queued_ns, INT64_MAX - std::max<int64_t>(time_ns, 0)),
      .tid = event.tid().value_or(0),
      .pid = event.pid().value_or(0),
      .goroutine = goroutine_of(event)});
  forget_oldest(open_, std::identity());
  open_[request->id] = request;
  await_link(request);
  add_step({request->read_ns, request->tid, Action::begin, {}, time_ns, request->goroutine}, request);
  return request;
}

std::shared_ptr<const LoggedRequest> RequestLog::see(const Event& event) {
  const model::Meaning& meaning = model::meaning_of(event.type());
  const model::RequestMeaning& fields = meaning.request;
  if (meaning.role == model::Role::thread_idle)
    add_step({event.time_ns(), event.tid().value_or(0), Action::idle}, {});
  if (fields.key == nullptr) return nullptr;
  if (meaning.role == model::Role::span_begin) return begin(event, meaning);
  const auto found = open_.find(id_of(event));
  const Shared request = found != open_.end() ? found->second : nullptr;
  RequestStep step = {event.time_ns(), event.tid().value_or(0), Action::write};
  switch (meaning.role) {
    case model::Role::span_end:
      if (request) {
        request->end_ns = event.time_ns();
        for (UpstreamCall& call : request->calls) {
          if (call.end_ns == INT64_MAX) link(*request, call);
        }
        open_.erase(found);
      }
      // Neither of these is the work of the event's thread.
      if (bits_of(event, fields.is_closed) != 0 || bits_of(event, meaning.span.is_cut) != 0) return nullptr;
      step.action = Action::end;
      step.goroutine = goroutine_of(event);
      break;
    case model::Role::upstream_call:
      if (request) see_call(event, fields, *request);
      break;
    case model::Role::upstream_reply:
      step.action = Action::read;
      step.ready_ns -= bounded_ns(event, fields.queued_ns, std::max<int64_t>(step.time_ns, 0));
      if (request) see_reply(bits_of(event, fields.call), step.ready_ns, *request);
      break;
    case model::Role::request_await:
      if (request) see_await(event, fields, *request);
      return nullptr;
    default:
      if (bits_of(event, fields.is_write) == 0) step.action = Action::read;
      step.goroutine = goroutine_of(event);
  }
  add_step(std::move(step), request);
  return nullptr;
}

void RequestLog::see_call(const Event& event, const model::RequestMeaning& fields, LoggedRequest& caller) {
  // Outside the windows, a call is needed only until it is linked.
  if (!locate(caller.begin_ns).second)
    std::erase_if(caller.calls, [](const UpstreamCall& call) { return call.end_ns != INT64_MAX; });
  if (caller.calls.size() == max_calls_of_request) return;
  caller.calls.push_back({bits_of(event, fields.call), event.tid().value_or(0), event.time_ns(), INT64_MAX,
                          text_of_field(event, fields.name), text_of_field(event, fields.peer),
                          bits_of(event, fields.link), goroutine_of(event)});
}

void RequestLog::see_reply(uint64_t call_id, int64_t arrival_ns, LoggedRequest& caller) {
  const auto call = std::find_if(caller.calls.rbegin(), caller.calls.rend(),
                                 [&](const UpstreamCall& each) { return each.id == call_id; });
  if (call == caller.calls.rend()) return;
  call->end_ns = arrival_ns;
  link(caller, *call);
}

void RequestLog::see_await(const Event& event, const model::RequestMeaning& fields, LoggedRequest& request) {
  const int64_t end_ns =
      event.time_ns() - bounded_ns(event, fields.ended_ns, std::max<int64_t>(event.time_ns(), 0));
  const int64_t begin_ns = end_ns - bounded_ns(event, fields.duration_ns, std::max<int64_t>(end_ns, 0));
  const size_t window = locate(begin_ns).first;
  if (window == windows_.size() || windows_[window].begin_ns > end_ns ||
      request.awaits.size() == max_calls_of_request)
    return;
  const StackId stack = stacks_->add_user(event);
  const std::optional<Cause> cause =
      stack != no_stack ? cause_of_await(stacks_->named(stack).user) : std::nullopt;
  if (cause) request.awaits.push_back({{begin_ns, end_ns}, stack, *cause});
}

void RequestLog::await_link(const Shared& request) {
  forget_oldest(unlinked_, [](const std::vector<Shared>& requests) { return requests.back(); });
  std::vector<Shared>& requests = unlinked_[request->link];
  if (requests.size() == max_unlinked_requests) requests.erase(requests.begin());
  const auto open = std::ranges::find(requests, INT64_MAX, &LoggedRequest::end_ns);
  requests.erase(requests.begin(),
                 open - std::min<ptrdiff_t>(open - requests.begin(), max_unlinked_answered));
  requests.push_back(request);
}

/// Several calls can be under way on one connection. Each has become the request that began nearest to it:
/// over the loopback device, before the system call that sent it had returned.
void RequestLog::link(const LoggedRequest& caller, UpstreamCall& call) {
  const auto found = unlinked_.find(call.link);
  if (found == unlinked_.end()) return;
  const auto distance_ns = [&](const Shared& request) {
    const auto [earlier_ns, later_ns] = std::minmax(request->begin_ns, call.begin_ns);
    const bool fits =
        request->begin_ns > caller.read_ns && request->end_ns >= call.begin_ns && request->name == call.name;
    return fits ? static_cast<uint64_t>(later_ns) - static_cast<uint64_t>(earlier_ns) : UINT64_MAX;
  };
  std::vector<Shared>& requests = found->second;
  const auto served = std::ranges::min_element(requests, {}, distance_ns);
  if (distance_ns(*served) == UINT64_MAX) return;
  call.begin_ns = std::min(call.begin_ns, (*served)->begin_ns);
  if (on_link) on_link(caller, **served);
  call.served = *served;
  requests.erase(requests.begin(), served + 1);
  if (requests.empty()) unlinked_.erase(found);
}

void RequestLog::finish() {
  for (const auto& [id, request] : open_) {
    for (UpstreamCall& call : request->calls) {
      if (call.end_ns == INT64_MAX) link(*request, call);
    }
  }
  // The requests of a pipeline have one time, and are numbered in order.
  const auto order_of = [](const RequestStep& step) {
    return std::pair(step.time_ns, step.request ? step.request->id : 0);
  };
  for (auto& [tid, steps] : steps_) std::ranges::sort(steps, {}, order_of);
  for (auto& [goroutine, steps] : goroutine_steps_) std::ranges::sort(steps, {}, order_of);
}

std::span<const RequestStep> RequestLog::steps_of(GoroutineId goroutine) const {
  const auto found = goroutine_steps_.find(goroutine);
  return found != goroutine_steps_.end() ? std::span(found->second) : std::span<const RequestStep>();
}

std::span<const RequestStep> RequestLog::steps_of(int64_t tid) const {
  const std::vector<RequestStep>* const steps = steps_.find(tid);
  return steps != nullptr ? std::span(*steps) : std::span<const RequestStep>();
}

}  // namespace weft::analysis
