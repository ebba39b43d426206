#include "analysis/profiles/event_profiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/profiles/span_scope.hpp"
#include "analysis/read_through.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "model/meaning.hpp"
#include "reader/selection.hpp"
#include "reader/unordered.hpp"

namespace weft::analysis {
namespace {

bool is_sample(const EventType* type) { return model::role_of(*type) == model::Role::sample; }

bool is_fault(const EventType* type) { return model::role_of(*type) == model::Role::page_fault; }

bool is_time_sample(const EventType* type) {
  return is_sample(type) && model::meaning_of(*type).value == nullptr;
}

/// The field that says how many cycles or the like a sample stands for; null for none. Page faults that the
/// user has picked count as any events do.
const Field* counted_by(const EventType* type, const StackRequest& request) {
  const model::Meaning& meaning = model::meaning_of(*type);
  return is_sample(type)                            ? meaning.value
         : is_fault(type) && request.events.empty() ? meaning.weight
                                                    : nullptr;
}

/// The samples that are counted if the user picks nothing; empty for none. Counts of different things cannot
/// be added, so they are those of time, or else of the first counter.
std::string_view default_samples(const Reader& reader, const StackRequest& request) {
  if (!request.events.empty() || !request.weight_field.empty()) return {};
  const auto types = reader.event_types();
  auto first = std::ranges::find_if(types, is_time_sample);
  if (first == types.end()) first = std::ranges::find_if(types, is_sample);
  if (first == types.end()) first = std::ranges::find_if(types, is_fault);
  return first != types.end() ? (*first)->name : std::string_view();
}

void note_other_samples(Reader& reader, std::string_view counted) {
  std::set<std::string_view> others;
  for (const EventType* type : reader.event_types()) {
    if (is_sample(type) && type->name != counted) others.insert(type->name);
  }
  if (others.empty()) return;
  reader::add_warning(reader,
                      {.path = reader.traces()[0].path,
                       .message = fmt::format("the profile is of {}; -e picks another of its samples: {}",
                                              counted, fmt::join(others, ", "))},
                      0);
}

std::vector<const EventType*> types_to_count(const Reader& reader, const StackRequest& request) {
  const std::string_view samples = default_samples(reader, request);
  std::vector<const EventType*> types;
  for (const EventType* type : reader.event_types()) {
    const auto matches = [&](const std::string& pattern) {
      return pattern == type->name || event_matches(pattern, type->name);
    };
    const bool is_wanted = !samples.empty()
                               ? type->name == samples
                               : request.events.empty() || std::ranges::any_of(request.events, matches);
    if (is_wanted && (type->roles.user_stack.type || type->roles.kernel_stack.type)) types.push_back(type);
  }
  return types;
}

Profile::Subject subject_of(const Reader& reader, const StackRequest& request) {
  const std::vector<const EventType*> types = types_to_count(reader, request);
  return request.weight_field.empty() && !types.empty() && std::ranges::all_of(types, is_time_sample)
             ? Profile::Subject::samples
             : Profile::Subject::events;
}

bool is_integer(const Field& field) {
  return field.type->kind == Kind::unsigned_integer || field.type->kind == Kind::signed_integer;
}

[[noreturn]] void throw_no_weight_field(const std::string& name, const std::vector<const EventType*>& types) {
  std::vector<std::string> names;
  for (const EventType* type : types) {
    for (const Field& field : type->fields) {
      if (is_integer(field)) names.push_back(field.name);
    }
  }
  const std::string suggestion = suggest_names(name, names);
  throw Error(ENOENT, fmt::format("no event with a stack has an integer field '{}'", name), {},
              suggestion.empty() ? "'weft info --fields' lists the fields" : suggestion);
}

}  // namespace

EventProfiler::EventProfiler(const Reader& reader, Symbolizer& symbolizer, const StackRequest& request,
                             size_t worker_count)
    : request_(request),
      sources_(reader.event_types().size()),
      workers_(worker_count),
      counter_(symbolizer, subject_of(reader, request), request) {
  const std::vector<const EventType*> types = types_to_count(reader, request);
  const bool counts_time = subject_of(reader, request) == Profile::Subject::samples;
  const bool has_one_counter = std::ranges::all_of(types, [&](const EventType* type) {
    return counted_by(type, request) != nullptr && type->name == types[0]->name;
  });
  if (request.weight_field.empty() && !types.empty() && has_one_counter) {
    request_.weight_field = counted_by(types[0], request)->name;
    counter_name_ = types[0]->name;
  }
  for (const EventType* type : types) {
    const model::Meaning& meaning = model::meaning_of(*type);
    const Field* weight = nullptr;
    if (counts_time || !request_.weight_field.empty()) {
      weight = counts_time ? meaning.weight : type->find(request_.weight_field);
      if (weight == nullptr || !is_integer(*weight)) continue;
    }
    const bool lacks_kernel =
        request.frames == Frames::all && is_sample(type) && !type->roles.kernel_stack.type;
    sources_[type->index] = {true, weight, lacks_kernel ? meaning.in_kernel : nullptr};
  }
  if (!request.weight_field.empty() && std::ranges::none_of(sources_, &Source::is_counted))
    throw_no_weight_field(request.weight_field, types);
}

void EventProfiler::add(size_t worker, const model::Stream& stream, std::span<const detail::Record> records) {
  for (const detail::Record& record : records) {
    if (const Event event(record, &stream); is_counted(event)) workers_[worker].pending.push_back({event});
  }
  if (!workers_[worker].pending.empty()) count_pending(workers_[worker]);
}

/// Most of the time goes to finding a stack among the recent ones, which needs no lock.
void EventProfiler::count_pending(Worker& worker) {
  std::unique_lock lock(mutex_);
  for (auto& [event, node, mapping_changes] : worker.pending) {
    if (request_.grouping == Grouping::thread) node = counter_.thread_named(event.comm());
    if (request_.grouping == Grouping::event) node = counter_.below(node, event.name());
    mapping_changes = counter_.mapping_changes(event);
  }
  lock.unlock();
  for (auto& [event, node, mapping_changes] : worker.pending) {
    StackCounter::Node& known = worker.recent.node_of(node, event, mapping_changes);
    if (known == StackCounter::root) {
      const std::lock_guard naming(mutex_);
      known = counter_.below(node, event);
    }
    node = known;
  }
  lock.lock();
  for (const Pending& each : worker.pending) count(each.event, each.node);
  worker.pending.clear();
}

void EventProfiler::count(const Event& event, StackCounter::Node node) {
  const Source& source = sources_[event.type().index];
  if (source.in_kernel != nullptr && event.value(*source.in_kernel).bits() != 0)
    node = counter_.below(node, "[kernel]");
  if (node >= first_.size()) first_.resize(node + 1, StackCounter::never);
  first_[node] = std::min(first_[node], {event.time_ns(), event.record().cpu, event.record().position});

  if (source.weight == nullptr) return counter_.count(node, 1);
  const Value weight = event.value(*source.weight);
  const bool is_negative = weight.kind() == Kind::signed_integer && static_cast<int64_t>(weight.bits()) < 0;
  counter_.count(node, is_negative ? 0 : weight.bits());
}

Profile EventProfiler::finish() && {
  counter_.order_by_time(std::move(first_));
  Profile profile = std::move(counter_).finish();
  profile.weight_field = request_.weight_field;
  profile.counter = counter_name_;
  return profile;
}

namespace {

Profile profile_on_every_core(Reader& reader, Symbolizer& symbolizer, const StackRequest& request,
                              std::string_view samples) {
  WorkerPool workers;
  EventProfiler profiler(reader, symbolizer, request, workers.size());
  if (!samples.empty()) reader.select_events(samples);
  LossTotal lost;
  std::mutex adding_loss;
  const auto add_events = [&](size_t worker, const model::Stream& stream,
                              std::span<const detail::Record> some) { profiler.add(worker, stream, some); };
  const auto add_loss = [&](size_t, const Loss& loss) {
    const std::lock_guard lock(adding_loss);
    lost.add(loss);
  };
  reader::read_unordered(reader, workers, {add_events, add_loss});
  Profile profile = std::move(profiler).finish();
  profile.lost = lost;
  return profile;
}

Profile profile_within_spans(Reader& reader, Symbolizer& symbolizer, const StackRequest& request) {
  EventProfiler profiler(reader, symbolizer, request);
  SpanScope scope(reader, request.spans, false);
  const reader::Selection selection = reader::selection_of(reader);
  // A span can begin outside the selection.
  reader.select_events("*");
  reader.select_cpus({});
  reader.select_time(INT64_MIN, selection.end_ns);
  LossTotal lost;
  read_through(
      reader,
      [&](const Event& event) {
        scope.see(event);
        if (scope.contains(event) && event.time_ns() >= selection.begin_ns && selection.has_cpu(event.cpu()))
          profiler.add(event);
      },
      [&](const Loss& loss) {
        scope.lose(loss);
        if (selection.overlaps(loss.begin_ns, loss.end_ns) && (!loss.cpu || selection.has_cpu(loss.cpu)))
          lost.add(loss);
      });
  Profile profile = std::move(profiler).finish();
  profile.lost = lost;
  profile.moved_spans = scope.moved_count();
  return profile;
}

}  // namespace

Profile profile_stacks(Reader& reader, Symbolizer& symbolizer, const StackRequest& request) {
  const std::string_view samples = default_samples(reader, request);
  if (!samples.empty()) note_other_samples(reader, samples);
  return request.spans.empty() ? profile_on_every_core(reader, symbolizer, request, samples)
                               : profile_within_spans(reader, symbolizer, request);
}

}  // namespace weft::analysis
