#include "reader/selection.hpp"

#include "base/error.hpp"
#include "base/names.hpp"
#include "reader/state.hpp"
#include "reader/traces.hpp"

namespace weft::reader {

using detail::ReaderAccess;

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
  Reader copy = Reader::open(ReaderAccess::state(reader).paths);
  std::vector<TraceInfo>& infos = ReaderAccess::state(copy).infos;
  if (!std::ranges::equal(infos, reader.traces(), {}, &TraceInfo::path, &TraceInfo::path))
    throw Error(ESTALE, "the traces have changed since they were opened", {}, "open them again");
  for (size_t index = 0; index < infos.size(); ++index)
    infos[index].offset_ns = reader.traces()[index].offset_ns;
  selection.apply(copy);
  return copy;
}

Reader reopen_some(const Reader& reader, const std::vector<size_t>& traces) {
  std::vector<std::string> paths;
  for (const size_t trace : traces) paths.push_back(reader.traces()[trace].path);
  Reader copy = Reader::open(paths);
  std::vector<TraceInfo>& infos = ReaderAccess::state(copy).infos;
  if (!std::ranges::equal(infos, paths, {}, &TraceInfo::path))
    throw Error(ESTALE, "the traces have changed since they were opened", {}, "open them again");
  for (size_t index = 0; index < infos.size(); ++index)
    infos[index].offset_ns = reader.traces()[traces[index]].offset_ns;
  return copy;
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
