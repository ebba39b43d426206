#include "reader/selection.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/names.hpp"
#include "reader/state.hpp"
#include "reader/traces.hpp"

namespace weft::reader {

using detail::ReaderAccess;

namespace {

/// `paths` lead to those of the reader's traces.
Reader open_again(const Reader& reader, const std::vector<std::string>& paths,
                  const std::vector<size_t>& traces) {
  Reader copy = Reader::open(paths);
  auto& state = ReaderAccess::state(copy);
  const auto is_same = [&](const auto& opened, size_t trace) {
    return opened->info.path == trace_of(reader, trace).info.path;
  };
  if (!std::ranges::equal(state.traces, traces, is_same))
    throw Error(ESTALE, "the traces have changed since they were opened", {}, "open them again");
  state.unpacked = ReaderAccess::state(reader).unpacked;
  for (size_t index = 0; index < traces.size(); ++index) {
    state.infos[index].path = reader.traces()[traces[index]].path;
    state.infos[index].offset_ns = reader.traces()[traces[index]].offset_ns;
  }
  return copy;
}

}  // namespace

bool Selection::has_type(const EventType& type) const {
  const auto matches = [&](const std::string& pattern) {
    return type.name == pattern || event_matches(pattern, type.name);
  };
  return events.empty() || std::ranges::any_of(events, matches);
}

bool Selection::filters_type(const EventType& type) const {
  return !cpus.empty() || std::ranges::any_of(filters, [&](const Filter& filter) {
    return !filter.events || event_matches(*filter.events, type.name);
  });
}

void Selection::apply(Reader& reader) const {
  if (begin_ns != INT64_MIN || end_ns != INT64_MAX) reader.select_time(begin_ns, end_ns);
  for (const std::string& pattern : events) reader.select_events(pattern);
  for (const Filter& filter : filters)
    filter.events ? reader.filter(*filter.events, filter.expression) : reader.filter(filter.expression);
  reader.select_cpus(cpus);
  reader.select_pids(pids);
}

Selection selection_of(const Reader& reader) {
  const auto& state = ReaderAccess::state(reader);
  Selection selection = {state.selected_events, {}, state.cpus, state.pids, state.range_begin_ns,
                         state.range_end_ns};
  for (const auto& condition : state.conditions)
    selection.filters.push_back({condition.events, condition.expression});
  return selection;
}

Reader reopen(const Reader& reader, const Selection& selection) {
  std::vector<size_t> all(reader.traces().size());
  std::iota(all.begin(), all.end(), 0);
  Reader copy = open_again(reader, ReaderAccess::state(reader).paths, all);
  selection.apply(copy);
  return copy;
}

Reader reopen_some(const Reader& reader, const std::vector<size_t>& traces) {
  std::vector<std::string> paths;
  paths.reserve(traces.size());
  for (const size_t trace : traces) paths.push_back(trace_of(reader, trace).info.path);
  return open_again(reader, paths, traces);
}

void reset(Reader& reader, const Selection& selection) {
  auto& state = ReaderAccess::state(reader);
  state.followers.clear();
  state.loss_followers.clear();
  state.selected_events.clear();
  state.conditions.clear();
  state.is_reverse = false;
  reader.select_time(INT64_MIN, INT64_MAX);
  selection.apply(reader);
}

void forward_warnings(Reader& copy, Reader& original) {
  ReaderAccess::state(copy).original = &ReaderAccess::state(original);
}

void add_warning(Reader& reader, const Warning& warning, size_t trace) {
  ReaderAccess::state(reader).warn(warning, trace);
}

}  // namespace weft::reader
