#include "tables/catalog.hpp"

#include <fmt/core.h>

#include <set>

#include "base/error.hpp"
#include "base/names.hpp"
#include "replay/log.hpp"
#include "tables/derived_table.hpp"
#include "tables/event_table.hpp"

namespace weft::tables {
namespace {

std::vector<const EventType*> types_where(const Source& source, const auto& is_wanted) {
  std::vector<const EventType*> types;
  for (const EventType* type : source.reader().event_types()) {
    if (is_wanted(*type)) types.push_back(type);
  }
  return types;
}

std::vector<const EventType*> selected_types(const Source& source) {
  return types_where(source, [&](const EventType& type) { return source.selects(type); });
}

std::unique_ptr<Table> make_table_of_all_events(Source& source) {
  return make_event_table(source, selected_types(source), EventStyle::json);
}

struct FixedTable {
  std::string_view name;
  std::unique_ptr<Table> (*make)(Source&);
  bool needs_instructions = false;  ///< Otherwise it is not listed.
};

constexpr FixedTable fixed_tables[] = {
    {"events", make_table_of_all_events},
    {"spans", make_span_table},
    {"parts", make_part_table},
    {"threads", make_thread_table},
    {"thread_states", make_thread_state_table},
    {"syscalls", make_syscall_table},
    {"stacks", make_stack_table},
    {"frames", make_frame_table},
    {"instructions", make_instruction_table, true},
    {"accesses", make_access_table, true},
};

}  // namespace

std::vector<std::string> Catalog::names() const {
  std::set<std::string> events;
  for (const EventType* type : source_.reader().event_types()) {
    if (source_.selects(*type)) events.insert(type->name);
  }
  std::vector<std::string> all;
  const bool has_instructions =
      std::ranges::any_of(source_.reader().traces(), replay::Log::exists_in, &TraceInfo::path);
  for (const FixedTable& fixed : fixed_tables) {
    if (has_instructions || !fixed.needs_instructions) events.erase(all.emplace_back(fixed.name));
  }
  all.insert(all.end(), events.begin(), events.end());
  return all;
}

const Table& Catalog::table(const std::string& name) {
  std::unique_ptr<Table>& made = tables_[name];
  if (!made) made = make(name);
  return *made;
}

const Table& Catalog::events_with_frames(Symbolizer* symbolizer) {
  events_with_frames_ = make_event_table(source_, selected_types(source_), EventStyle::frames, symbolizer);
  return *events_with_frames_;
}

std::unique_ptr<Table> Catalog::make(const std::string& name) {
  const auto* const fixed = std::ranges::find(fixed_tables, name, &FixedTable::name);
  if (fixed != std::end(fixed_tables)) return fixed->make(source_);
  auto types = types_where(source_, [&](const EventType& type) { return type.name == name; });
  if (types.empty())
    types = types_where(source_, [&](const EventType& type) { return event_matches(name, type.name); });
  if (types.empty()) {
    const std::string suggestion = suggest_names(name, names());
    throw Error(ENOENT, fmt::format("there is no table or event '{}'", name), {},
                suggestion.empty() ? "'weft query --tables' lists them" : suggestion);
  }
  std::erase_if(types, [&](const EventType* type) { return !source_.selects(*type); });
  return make_event_table(source_, std::move(types), EventStyle::fields);
}

}  // namespace weft::tables
