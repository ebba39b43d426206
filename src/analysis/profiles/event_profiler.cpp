#include "analysis/profiles/event_profiler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/profiles/span_scope.hpp"
#include "analysis/read_through.hpp"
#include "base/error.hpp"
#include "base/names.hpp"

namespace weft::analysis {
namespace {

bool is_sample(const EventType* type) { return type->name == sample_event; }

bool defaults_to_samples(const Reader& reader, const StackRequest& request) {
  return request.events.empty() && request.weight_field.empty() &&
         std::ranges::any_of(reader.event_types(), is_sample);
}

std::vector<const EventType*> types_to_count(const Reader& reader, const StackRequest& request) {
  const bool wants_samples = defaults_to_samples(reader, request);
  std::vector<const EventType*> types;
  for (const EventType* type : reader.event_types()) {
    const auto matches = [&](const std::string& pattern) { return event_matches(pattern, type->name); };
    const bool is_wanted = wants_samples
                               ? is_sample(type)
                               : request.events.empty() || std::ranges::any_of(request.events, matches);
    if (is_wanted && (type->roles.user_stack.type || type->roles.kernel_stack.type)) types.push_back(type);
  }
  return types;
}

Profile::Subject subject_of(const Reader& reader, const StackRequest& request) {
  const std::vector<const EventType*> types = types_to_count(reader, request);
  return request.weight_field.empty() && !types.empty() && std::ranges::all_of(types, is_sample)
             ? Profile::Subject::samples
             : Profile::Subject::events;
}

bool is_integer(const Field& field) {
  return field.type->kind == Kind::unsigned_integer || field.type->kind == Kind::signed_integer;
}

[[noreturn]] void refuse_weight(const std::string& name, const std::vector<const EventType*>& types) {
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

EventProfiler::EventProfiler(const Reader& reader, Symbolizer& symbolizer, const StackRequest& request)
    : request_(request),
      counter_(symbolizer, subject_of(reader, request), request.reach),
      sources_(reader.event_types().size()) {
  const std::vector<const EventType*> types = types_to_count(reader, request);
  const std::string weight =
      subject_of(reader, request) == Profile::Subject::samples ? "period_ns" : request.weight_field;
  for (const EventType* type : types) {
    const Field* const field = weight.empty() ? nullptr : type->find(weight);
    if (!weight.empty() && (field == nullptr || !is_integer(*field))) continue;
    const bool lacks_kernel =
        request.reach == Reach::kernel && is_sample(type) && !type->roles.kernel_stack.type;
    sources_[type->index] = {true, field, lacks_kernel ? type->find("in_kernel") : nullptr};
  }
  if (!request.weight_field.empty() && std::ranges::none_of(sources_, &Source::is_counted))
    refuse_weight(request.weight_field, types);
}

void EventProfiler::count(const Event& event, const Source& source) {
  if (!event.user_stack().has_value() && !event.kernel_stack().has_value()) return;
  StackCounter::Place place = StackCounter::root;
  if (request_.grouping == Grouping::thread) place = counter_.thread_named(event.comm());
  if (request_.grouping == Grouping::event) place = counter_.below(place, event.name());
  place = counter_.below(place, event);
  if (source.in_kernel != nullptr && event.value(*source.in_kernel).bits() != 0)
    place = counter_.below(place, "[kernel]");

  if (source.weight == nullptr) return counter_.count(place, 1);
  const Value weight = event.value(*source.weight);
  const bool is_negative = weight.kind() == Kind::signed_integer && static_cast<int64_t>(weight.bits()) < 0;
  counter_.count(place, is_negative ? 0 : weight.bits());
}

Profile EventProfiler::finish() && {
  Profile profile = std::move(counter_).finish();
  profile.weight_field = request_.weight_field;
  return profile;
}

Profile profile_stacks(Reader& reader, Symbolizer& symbolizer, const StackRequest& request,
                       const Callback<Loss>& on_loss) {
  EventProfiler profiler(reader, symbolizer, request);
  SpanScope scope(reader, request.spans, false);
  if (!request.spans.empty()) {
    reader.select_events("*");
    reader.select_cpus({});
    reader.select_time(INT64_MIN, request.end_ns);
  } else if (defaults_to_samples(reader, request)) {
    reader.select_events(sample_event);
  }
  read_through(
      reader,
      [&](const Event& event) {
        scope.see(event);
        if (scope.is_inside(event.tid().value_or(0)) && event.time_ns() >= request.begin_ns &&
            request.has_cpu(event.cpu()))
          profiler.add(event);
      },
      [&](const Loss& loss) {
        scope.lose(loss);
        if (request.overlaps(loss.begin_ns, loss.end_ns) && (!loss.cpu || request.has_cpu(loss.cpu)))
          on_loss(loss);
      });
  Profile profile = std::move(profiler).finish();
  profile.moved_spans = scope.moved_count();
  return profile;
}

}  // namespace weft::analysis
