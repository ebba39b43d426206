#include "analysis/kept_detail.hpp"

#include <algorithm>
#include <set>

#include "base/whole_number.hpp"
#include "model/environment.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

/// A later weft may have more levels.
model::Detail detail_named(std::string_view name) {
  const auto* const found = std::ranges::find(model::detail_names, name);
  return found != std::end(model::detail_names) ? static_cast<model::Detail>(found - model::detail_names)
                                                : model::Detail::none;
}

}  // namespace

std::optional<int64_t> threshold_ns_of(const TraceInfo& trace) {
  const auto ns = whole_number<int64_t>(model::environment_entry(trace.environment, model::threshold_entry));
  return ns > 0 ? ns : std::nullopt;
}

std::optional<int64_t> threshold_ns_of(const Reader& reader) {
  std::optional<int64_t> ns;
  for (const TraceInfo& trace : reader.traces()) ns = std::max(ns, threshold_ns_of(trace));
  return ns;
}

void read_roles(const Reader& reader, std::initializer_list<model::Role> roles,
                const Callback<Event>& on_event) {
  const auto is_wanted = [&](const EventType& type) {
    return std::ranges::count(roles, model::role_of(type)) != 0;
  };
  std::set<std::string> names;
  for (const EventType* type : reader.event_types()) {
    if (is_wanted(*type)) names.insert(type->name);
  }
  if (names.empty()) return;
  Reader copy = reader::reopen(reader);
  for (const std::string& name : names) {
    copy.follow(name, [&](const Event& event) {
      if (is_wanted(event.type())) on_event(event);
    });
  }
  copy.iterate();
}

std::vector<KeptDetail> read_kept_detail(const Reader& reader) {
  std::vector<KeptDetail> traces;
  for (const TraceInfo& trace : reader.traces()) {
    KeptDetail& kept = traces.emplace_back(KeptDetail{threshold_ns_of(trace)});
    if (!kept.threshold_ns) continue;
    const std::string_view first = model::environment_entry(trace.environment, model::first_detail_entry);
    kept.stretches.set_detail(INT64_MIN, detail_named(first));
    kept.is_marked = !first.empty();
  }
  if (!threshold_ns_of(reader)) return traces;
  read_roles(reader, {model::Role::detail, model::Role::omit_thread}, [&](const Event& event) {
    KeptDetail& kept = traces[event.type().trace];
    const model::Meaning& meaning = model::meaning_of(event.type());
    if (meaning.role == model::Role::omit_thread)
      return kept.stretches.omit_thread(event.time_ns(),
                                        static_cast<int64_t>(event.value(*meaning.tid).bits()));
    const Value name = event.value(*meaning.value);
    kept.stretches.set_detail(event.time_ns(), detail_named(name.kind() == Kind::string ? name.text() : ""));
    kept.omitted_events = event.value(*meaning.number).bits();
    kept.is_marked = true;
  });
  return traces;
}

}  // namespace weft::analysis
