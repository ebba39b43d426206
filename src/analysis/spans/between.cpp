#include "analysis/spans/between.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace weft::analysis {
namespace {

/// The names of the events that a pattern picks. A whole name picks that event alone.
std::set<std::string> events_named(const Reader& reader, const std::string& pattern) {
  std::set<std::string> all, picked;
  for (const EventType* type : reader.event_types()) all.insert(type->name);
  if (all.contains(pattern)) return {pattern};
  std::ranges::copy_if(all, std::inserter(picked, picked.end()),
                       [&](const std::string& name) { return event_matches(pattern, name); });
  if (!picked.empty()) return picked;
  const std::string suggestion = suggest_names(pattern, {all.begin(), all.end()});
  throw Error(ENOENT, fmt::format("no event matches '{}'", pattern), {},
              suggestion.empty() ? "'weft info' lists the trace's events" : suggestion);
}

const Field* key_of(const EventType& type, std::string_view name) {
  const Field* const field = type.find(name);
  if (field != nullptr && field->type && field->type->kind <= Kind::string) return field;
  std::vector<std::string> names;
  names.reserve(type.fields.size());
  for (const Field& each : type.fields) names.push_back(each.name);
  throw Error(ENOENT, fmt::format("'{}' cannot be paired by '{}'", type.name, name),
              field == nullptr ? "it has no such field" : "that field is neither a number nor text",
              names.empty() ? "leave out --key, to pair the events by their thread"
                            : fmt::format("choose from {}", fmt::join(names, ", ")));
}

}  // namespace

std::vector<BetweenRole> roles_between(const Reader& reader, const EventPair& pair) {
  if (pair.begin.empty() || pair.end.empty())
    throw Error(EINVAL, "there are no events to pair", "a key needs two of them", "add --between BEGIN,END");
  const std::set<std::string> beginnings = events_named(reader, pair.begin),
                              ends = events_named(reader, pair.end);
  const auto spelt = [](const std::set<std::string>& names, const std::string& pattern) {
    return names.size() == 1 ? *names.begin() : pattern;
  };
  const std::string name = spelt(beginnings, pair.begin) + "," + spelt(ends, pair.end);
  std::string_view end_key = pair.key;
  const std::string_view begin_key = trim(take_until(end_key, ','));
  end_key = end_key.empty() ? begin_key : trim(end_key);

  std::vector<BetweenRole> roles(reader.event_types().size());
  for (const EventType* type : reader.event_types()) {
    const bool begins = beginnings.contains(type->name), ends_span = ends.contains(type->name);
    if (begins && ends_span) {
      throw Error(EINVAL, fmt::format("'{}' cannot both begin and end a span", type->name), {},
                  "give --between two different events");
    }
    // Such a trace has each of the scheduler's events twice, if the user picked them too.
    if ((!begins && !ends_span) || model::meaning_of(*type).is_repeated) continue;
    BetweenRole& role =
        roles[type->index] = {begins ? model::Role::span_begin : model::Role::span_end, {.name = name}};
    role.span.has_frame = false;
    if (begin_key.empty()) continue;
    role.span.pairing = model::Pairing::key;
    role.span.key = key_of(*type, begins ? begin_key : end_key);
  }
  return roles;
}

}  // namespace weft::analysis
