// Takes merged records through the selection to the callbacks.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "reader/state.hpp"

namespace weft {
namespace {

template <class Number>
bool lists(const std::vector<Number>& sorted, std::optional<Number> number) {
  return number && std::binary_search(sorted.begin(), sorted.end(), *number);
}

class RunningGuard {
 public:
  explicit RunningGuard(bool& is_running) : is_running_(is_running) {
    if (is_running) throw Error(EBUSY, "a reader cannot be iterated from one of its own callbacks");
    is_running = true;
  }
  RunningGuard(const RunningGuard&) = delete;
  ~RunningGuard() { is_running_ = false; }

 private:
  bool& is_running_;
};

}  // namespace

void Reader::State::make_routes(bool takes_all) {
  routes_take_all = takes_all;
  routes.assign(types.size(), {});
  for (const Follower& follower : followers) {
    for (const EventType* type : matching(follower.events))
      routes[type->index].followers.push_back(&follower.callback);
  }
  for (const std::string& events : selected_events) {
    for (const EventType* type : matching(events)) routes[type->index].is_selected = true;
  }
  for (const EventType* type : types) {
    Route& route = routes[type->index];
    route.is_selected =
        (route.is_selected || selected_events.empty()) && (takes_all || !route.followers.empty());
    for (const Condition& condition : conditions) {
      if (condition.filter.applies_to(*type)) route.filters.push_back(&condition.filter);
    }
    route.has_conditions = !route.filters.empty() || !cpus.empty() || !pids.empty();
  }
}

bool Reader::State::plan_reading(bool takes_all, bool restarts, bool resumes) {
  make_routes(takes_all);
  bool wants_more = false;
  if (restarts || resumes) wanted.assign(types.size(), 0);
  for (size_t index = 0; index < types.size(); ++index) {
    if (routes[index].is_selected && std::exchange(wanted[index], 1) == 0) wants_more = true;
  }
  for (reader::Merger::Input& input : inputs) {
    const model::Stream& stream = *input.stream;
    const auto is_wanted = [&](const EventType* type) { return wanted[type->index] != 0; };
    const bool is_needed = (cpus.empty() || stream.cpu < 0 || lists<int32_t>(cpus, stream.cpu)) &&
                           (stream.types.empty() || std::ranges::any_of(stream.types, is_wanted));
    wants_more = wants_more || (is_needed && !input.is_enabled);
    input.is_enabled = is_needed || (input.is_enabled && !restarts);
    input.offset_ns = infos[input.trace].offset_ns;
  }
  if (!restarts && !resumes && !wants_more) return false;

  request = {range_begin_ns, range_end_ns, is_reverse, wanted};
  if (seek_ns && is_reverse) request.end_ns = std::min(request.end_ns, *seek_ns);
  if (seek_ns && !is_reverse) request.begin_ns = std::max(request.begin_ns, *seek_ns);
  return true;
}

/// Streams skip unwanted event types and read ahead. So if more types are wanted now, they must seek back.
void Reader::State::prepare(bool takes_all) {
  has_changed = false;
  const bool restarts = std::exchange(must_restart, false);
  const bool resumes = std::exchange(has_grown, false) && !restarts;
  if (is_finished && !restarts && !resumes) return make_routes(takes_all);
  const std::optional<reader::Merger::Mark> mark = restarts ? std::nullopt : merger.mark();
  if (!plan_reading(takes_all, restarts, resumes)) return;

  is_finished = false;
  model::Request written = request;
  written.end_ns = std::min(request.end_ns, written_until_ns.value_or(INT64_MAX));
  written.is_live = written_until_ns.has_value();
  const int64_t given_until_ns = std::exchange(merged_until_ns, written.end_ns);
  if (!resumes) return merger.start(inputs, written, mark);
  if (merger.resume(inputs, written) < given_until_ns) {
    warn({infos[0].path,
          {},
          "some events reached the trace late, and come after later ones; none is left out"},
         0);
  }
}

bool Reader::State::passes(const Route& route, const Event& event) const {
  if (!cpus.empty() && !lists(cpus, event.cpu())) return false;
  if (!pids.empty() && !lists(pids, event.tid()) && !lists(pids, event.pid())) return false;
  return std::all_of(route.filters.begin(), route.filters.end(),
                     [&](const reader::EventFilter* filter) { return filter->matches(event); });
}

std::optional<Loss> Reader::State::selected_loss(const model::Record& record,
                                                 const reader::Merger::Input& input) const {
  Loss loss = model::loss_of(record);
  loss.trace = input.trace;
  loss.source = input.stream->source;
  loss.may_hold_switches = input.stream->may_lose_switches;
  loss.begin_ns = reader::shift_time(loss.begin_ns, infos[loss.trace].offset_ns);
  loss.end_ns = reader::shift_time(loss.end_ns, infos[loss.trace].offset_ns);
  // A loss is left out only where it is known to have held nothing that is selected.
  if (loss.end_ns < request.begin_ns || loss.begin_ns > request.end_ns ||
      (!cpus.empty() && loss.cpu && !lists(cpus, loss.cpu)) ||
      (!pids.empty() && loss.tid && !lists(pids, loss.tid) && !lists(pids, loss.pid))) {
    return std::nullopt;
  }
  return loss;
}

Flow Reader::State::deliver_loss(const model::Record& record) {
  const std::optional<Loss> loss = selected_loss(record, merger.input());
  if (!loss) return Flow::proceed;
  Flow flow = Flow::proceed;
  for (size_t index = 0, count = loss_followers.size(); index < count; ++index) {
    if (loss_followers[index](*loss) == Flow::stop) flow = Flow::stop;
  }
  return flow;
}

template <bool takes_one>
Flow Reader::State::run(const Callback<Event>* callback) {
  const RunningGuard guard(is_running);
  const bool takes_all = takes_one || callback != nullptr;
  if (takes_all != routes_take_all) has_changed = true;
  for (;;) {
    if (has_changed) [[unlikely]]
      prepare(takes_all);
    const model::Record* const record = merger.next();
    if (record == nullptr) [[unlikely]] {
      is_finished = true;
      return Flow::proceed;
    }
    if (record->type == nullptr) [[unlikely]] {
      if (deliver_loss(*record) == Flow::stop && !takes_one) return Flow::stop;
      continue;
    }
    const Route& route = routes[record->type->index];
    if (!route.is_selected || record->time_ns < request.begin_ns || record->time_ns > request.end_ns)
      continue;
    const Event event(*record, merger.input().stream);
    if (route.has_conditions && !passes(route, event)) continue;

    bool stops = false;
    for (const Callback<Event>* follower : route.followers) stops |= (*follower)(event) == Flow::stop;
    if constexpr (takes_one) {
      current = event;
      return Flow::stop;
    }
    if (callback != nullptr) stops |= (*callback)(event) == Flow::stop;
    if (stops) return Flow::stop;
  }
}

Flow Reader::iterate(const Callback<Event>& callback) {
  if (!callback && state_->followers.empty() && state_->loss_followers.empty()) {
    throw Error(EINVAL, "there is nothing to call for the events", {},
                "follow an event first, or pass a callback");
  }
  return state_->run<false>(callback ? &callback : nullptr);
}

const Event* Reader::next() { return state_->run<true>(nullptr) == Flow::stop ? &*state_->current : nullptr; }

}  // namespace weft
