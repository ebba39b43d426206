// Opening, and everything that a reader can be asked for. iteration.cpp acts on it.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/names.hpp"
#include "model/environment.hpp"
#include "model/meaning.hpp"
#include "model/stopped.hpp"
#include "reader/clocks.hpp"
#include "reader/open.hpp"
#include "reader/state.hpp"
#include "reader/traces.hpp"
#include "replay/log.hpp"

namespace weft {
namespace {

constexpr size_t max_kept_warnings = 1000;

template <class Number>
std::vector<Number> sorted(std::vector<Number> numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace

Reader::State::State(std::vector<std::unique_ptr<model::Trace>> opened, bool live, Scratches scratches)
    : unpacked(std::move(scratches)), traces(std::move(opened)), is_live(live) {
  for (const std::unique_ptr<model::Trace>& trace : traces) {
    infos.push_back(trace->info);
    // Instructions are read through this path.
    if (!replay::Log::exists_in(trace->info.path)) infos.back().path = shown(trace->info.path);
    import_new(infos.size() - 1);
    const std::string_view reason = model::environment_entry(trace->info.environment, model::stopped_entry);
    if (!reason.empty())
      warn({trace->info.path, {}, fmt::format("the recording was stopped early, as {}", reason)},
           infos.size() - 1);
    if (model::environment_entry(trace->info.environment, model::incomplete_entry).empty()) continue;
    warn({trace->info.path, {}, "it was converted from a damaged or incomplete trace", true},
         infos.size() - 1);
  }
  for (const Warning& warning : reader::align_clocks(infos)) warn(warning, 0);
  for (const TraceInfo& info : infos) alignments_ns.push_back(info.offset_ns);
}

std::string Reader::State::shown(std::string text) const {
  for (const auto& source : unpacked) text = source->shown(std::move(text));
  return text;
}

void Reader::State::import_new(size_t trace) {
  model::Trace& source = *traces[trace];
  // A live trace is the reader's only trace, so all the types that are known so far are its own.
  for (size_t index = is_live ? types.size() : 0; index < source.event_types.size(); ++index) {
    EventType& type = source.event_types[index];
    type.index = static_cast<uint32_t>(types.size());
    type.trace = static_cast<uint32_t>(trace);
    model::declare_meaning(type);  // Its role is none, unless the format has said otherwise.
    types.push_back(&type);
    types_by_name.emplace(type.name, &type);
  }
  for (size_t index = is_live ? inputs.size() : 0; index < source.streams.size(); ++index) {
    inputs.push_back({.stream = source.streams[index].get(), .trace = trace});
  }
  for (const Warning& warning : std::exchange(source.warnings, {})) warn(warning, trace);
}

bool Reader::State::bind(NamedField& field) const {
  static const Field absent;
  field.binding.by_type.assign(types.size(), &absent);
  bool is_found = false;
  for (const EventType* type : matching(field.events)) {
    const Field* const found = type->find(field.binding.name);
    if (found != nullptr) field.binding.by_type[type->index] = found;
    is_found = is_found || found != nullptr;
  }
  return is_found;
}

reader::EventFilter Reader::State::compile(const std::optional<std::string>& events,
                                           std::string_view expression) const {
  return {expression, events ? matching(*events) : types, types.size(), !is_live};
}

std::vector<const EventType*> Reader::State::matching(std::string_view pattern) const {
  std::vector<const EventType*> found;
  // A name such as "probe:operator*_begin" is no glob.
  if (pattern.find(':') != std::string_view::npos) {
    for (auto [place, last] = types_by_name.equal_range(pattern); place != last; ++place)
      found.push_back(place->second);
    if (!found.empty()) return found;
  }
  for (const EventType* type : types) {
    if (type->name == pattern || event_matches(pattern, type->name)) found.push_back(type);
  }
  if (!found.empty() || is_live) return found;
  std::set<std::string> names;
  for (const EventType* type : types) names.insert(type->name);
  const std::string suggestion = suggest_names(pattern, {names.begin(), names.end()});
  throw Error(ENOENT, fmt::format("no event in the trace matches '{}'", pattern), {},
              suggestion.empty() ? "'weft info' lists the trace's events" : suggestion);
}

void Reader::State::warn(const Warning& found, size_t trace) {
  const Warning warning = {shown(found.path), found.offset, shown(found.message), found.is_damage};
  if (original != nullptr) original->warn(warning, trace);
  if (warning.is_damage) infos[trace].complete = false;
  // A place that is read again is not reported again.
  std::string key = fmt::format("{}\n{}\n{}", warning.path, warning.offset.value_or(0), warning.message);
  if (known_warnings.contains(key)) return;
  if (warnings.size() < max_kept_warnings) {
    warnings.push_back(warning);
    known_warnings.insert(std::move(key));
  }
  if (warning_handler) warning_handler(warning);
}

void Reader::State::restart_at(std::optional<int64_t> time_ns) {
  seek_ns = time_ns;
  has_changed = must_restart = true;
}

Reader::Reader(std::unique_ptr<State> state) : state_(std::move(state)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

Reader Reader::open(const std::vector<std::string>& paths) {
  if (paths.empty()) throw Error(EINVAL, "no trace was named");
  State::Scratches unpacked;
  std::vector<std::unique_ptr<model::Trace>> traces;
  for (const std::string& path : paths) {
    const std::shared_ptr<const archive::Unpacked> source = archive::Unpacked::open(path);
    if (source) unpacked.push_back(source);
    std::ranges::move(source ? reader::open_unpacked(*source) : reader::open_path(path),
                      std::back_inserter(traces));
  }
  Reader opened(std::make_unique<State>(std::move(traces), false, std::move(unpacked)));
  opened.state_->paths = paths;
  return opened;
}

Reader detail::ReaderAccess::make(std::vector<std::unique_ptr<model::Trace>> traces) {
  return Reader(std::make_unique<Reader::State>(std::move(traces), false));
}

const model::Trace& detail::ReaderAccess::trace(const Reader& reader, size_t index) {
  return *reader.state_->traces.at(index);
}

std::span<const TraceInfo> Reader::traces() const { return state_->infos; }
std::span<const EventType* const> Reader::event_types() const { return state_->types; }

std::string_view Reader::kernel_symbol(size_t trace, uint64_t address) const {
  return state_->traces.at(trace)->kernel_symbol(address);
}
std::span<const Warning> Reader::warnings() const { return state_->warnings; }

void Reader::on_warning(std::function<void(const Warning&)> handler) {
  state_->warning_handler = std::move(handler);
  if (!state_->warning_handler) return;
  for (const Warning& warning : state_->warnings) state_->warning_handler(warning);
}

FieldHandle Reader::field(std::string_view events, std::string_view name) {
  State::NamedField field{std::string(events), {std::string(name)}};
  if (state_->bind(field) || state_->is_live)
    return FieldHandle(state_->named_fields.emplace_back(std::move(field)).binding);

  std::set<std::string> names;
  for (const EventType* type : state_->matching(events)) {
    for (const Field& known : type->fields) names.insert(known.name);
  }
  const std::string suggestion = suggest_names(name, {names.begin(), names.end()});
  throw Error(ENOENT, fmt::format("'{}' has no field '{}'", events, name), {},
              suggestion.empty() ? "'weft info --fields' lists each event's fields" : suggestion);
}

void Reader::follow(std::string_view events, Callback<Event> follower) {
  if (!follower) throw Error(EINVAL, "a follower must not be empty");
  state_->matching(events);
  state_->followers.push_back({std::string(events), std::move(follower)});
  state_->has_changed = true;
}

void Reader::follow(std::string_view system, std::string_view name, Callback<Event> follower) {
  follow(system.empty() ? std::string(name) : fmt::format("{}:{}", system, name), std::move(follower));
}

void Reader::follow_losses(Callback<Loss> follower) {
  if (!follower) throw Error(EINVAL, "a follower must not be empty");
  state_->loss_followers.push_back(std::move(follower));
}

void Reader::select_events(std::string_view events) {
  state_->matching(events);
  state_->selected_events.emplace_back(events);
  state_->has_changed = true;
}

void Reader::select_cpus(const std::vector<int32_t>& cpus) {
  state_->cpus = sorted(cpus);
  state_->has_changed = true;
}

void Reader::select_pids(const std::vector<int64_t>& pids) {
  state_->pids = sorted(pids);
  state_->has_changed = true;
}

void Reader::filter(std::string_view expression) {
  state_->conditions.push_back({{}, std::string(expression), state_->compile({}, expression)});
  state_->has_changed = true;
}

void Reader::filter(std::string_view events, std::string_view expression) {
  const std::string pattern(events);
  state_->conditions.push_back({pattern, std::string(expression), state_->compile(pattern, expression)});
  state_->has_changed = true;
}

void Reader::select_time(int64_t begin_ns, int64_t end_ns) {
  if (begin_ns > end_ns) throw Error(EINVAL, "the time range ends before it begins");
  state_->range_begin_ns = begin_ns;
  state_->range_end_ns = end_ns;
  rewind();
}

void Reader::set_reverse(bool reverse) {
  if (reverse && state_->is_live) throw Error(EINVAL, "a trace cannot be followed in reverse");
  state_->is_reverse = reverse;
  rewind();
}

void Reader::set_offset(size_t trace, int64_t offset_ns) {
  if (trace >= state_->infos.size()) {
    throw Error(EINVAL,
                fmt::format("there is no trace {}, as only {} are open", trace, state_->infos.size()));
  }
  if (state_->infos[trace].clock.base.empty()) {
    throw Error(EINVAL, fmt::format("'{}' has no clock to give an offset to", state_->infos[trace].path));
  }
  state_->infos[trace].offset_ns =
      std::max(reader::shift_time(state_->alignments_ns[trace], offset_ns), -INT64_MAX);
  rewind();
}

void Reader::seek(int64_t time_ns) { state_->restart_at(time_ns); }
void Reader::rewind() { state_->restart_at({}); }

}  // namespace weft
