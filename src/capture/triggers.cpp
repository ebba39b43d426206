#include "capture/triggers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "capture/field_values.hpp"

namespace weft::capture {

Trigger Trigger::parse(const std::string& text) {
  Trigger trigger = {.text = text};
  const size_t condition = text.find(" if ");
  const size_t limit = condition == std::string::npos ? text.find('>') : std::string::npos;
  trigger.pattern = trim(std::string_view(text).substr(0, std::min(condition, limit)));
  if (trigger.pattern.empty() || trigger.pattern.find_first_of(" <>=") != std::string::npos) {
    throw Error(EINVAL, fmt::format("'{}' is not a trigger", text), {},
                "write 'crash', an event ('shop:order'), one with a filter ('shop:order if id == 7') or a "
                "span with a "
                "duration ('svc:request>10ms')");
  }
  if (limit != std::string::npos && std::isdigit(static_cast<unsigned char>(trim(text).back())) != 0) {
    throw Error(EINVAL, fmt::format("the duration in '{}' has no unit", text), {},
                fmt::format("add one, as in '{}ms'", trim(text)));
  }
  if (condition != std::string::npos) trigger.filter = model::Filter::parse(text.substr(condition + 4));
  if (limit != std::string::npos) trigger.longer_than_ns = parse_duration_ns(text.substr(limit + 1));
  return trigger;
}

Triggers::Triggers(const ctf_writer::TraceWriter& trace, std::vector<Trigger> triggers, OnFiring on_firing)
    : trace_(trace), triggers_(std::move(triggers)), on_firing_(std::move(on_firing)) {
  triggers_.push_back({.pattern = snapshot_request_event});
}

std::optional<Triggers::Watch> Triggers::watch_for(const Trigger& trigger, ctf_writer::EventId id) {
  const ctf_writer::EventLayout& layout = trace_.layouts().at(id);
  const SpanLayout* const span = span_layouts_.find(id);
  Watch watch = {&trigger};
  const bool names_span =
      span != nullptr && event_matches(trigger.pattern, span_layouts_.name_of(span->family()));
  if (trigger.longer_than_ns) return names_span ? std::optional(watch) : std::nullopt;
  if (!event_matches(trigger.pattern, layout.name) && !(names_span && span->is_begin())) return std::nullopt;
  if (!trigger.filter) return watch;
  std::optional<std::vector<size_t>> indices = find_field_indices(trigger.filter->names(), layout);
  if (!indices) return std::nullopt;
  watch.indices = std::move(*indices);
  for (size_t slot = 0; slot < watch.indices.size(); ++slot) {
    if (!trigger.filter->objection(slot, type_at(watch.indices[slot], layout)).empty()) return std::nullopt;
  }
  return watch;
}

bool Triggers::watches(ctf_writer::EventId id) {
  while (watches_by_id_.size() <= id) {
    const auto next = static_cast<ctf_writer::EventId>(watches_by_id_.size());
    std::vector<Watch>& watches = watches_by_id_.emplace_back();
    for (const Trigger& trigger : triggers_) {
      if (std::optional<Watch> watch = watch_for(trigger, next)) watches.push_back(std::move(*watch));
    }
  }
  return !watches_by_id_[id].empty();
}

std::vector<std::string> Triggers::find_unmatched() {
  std::vector<std::string> texts;
  for (const Trigger& trigger : triggers_) {
    bool is_watched = trigger.text.empty();
    for (size_t id = 0; id < trace_.layouts().size() && !is_watched; ++id)
      is_watched = watch_for(trigger, static_cast<ctf_writer::EventId>(id)).has_value();
    if (!is_watched) texts.push_back(trigger.text);
  }
  return texts;
}

std::optional<uint64_t> Triggers::track_span(const ctf_writer::EventSink& sink,
                                             const ctf_writer::Origin& origin, uint64_t time_ns,
                                             ctf_writer::EventId id, std::string_view bytes) {
  const SpanLayout& layout = *span_layouts_.find(id);
  const spans::SpanEvent event =
      layout.read(origin, time_ns, reinterpret_cast<const std::byte*>(bytes.data()));
  spans::SpanPairer& pairer = pairers_[&sink];
  if (layout.is_begin()) {
    pairer.begin(event);
    return std::nullopt;
  }
  const spans::Span* const span = pairer.end(event);
  return span != nullptr ? std::optional<uint64_t>(span->duration_ns()) : std::nullopt;
}

void Triggers::see(const ctf_writer::EventSink& sink, const ctf_writer::Origin& origin, uint64_t time_ns,
                   ctf_writer::EventId id, std::string_view bytes) {
  const ctf_writer::EventLayout& layout = trace_.layouts()[id];
  const auto value = [&](size_t index) { return value_at(index, layout, bytes, origin); };
  const std::vector<Watch>& watches = watches_by_id_[id];
  const auto is_timed = [](const Watch& watch) { return watch.trigger->longer_than_ns.has_value(); };
  const std::optional<uint64_t> length_ns =
      std::ranges::any_of(watches, is_timed) ? track_span(sink, origin, time_ns, id, bytes) : std::nullopt;
  for (const Watch& watch : watches) {
    const Trigger& trigger = *watch.trigger;
    if (trigger.longer_than_ns) {
      if (length_ns <= trigger.longer_than_ns) continue;
    } else if (trigger.filter &&
               !trigger.filter->matches([&](size_t slot) { return value(watch.indices[slot]); })) {
      continue;
    }
    if (!copies_.is_copy(&sink, {layout.name, origin.tid, without_context(layout, bytes), time_ns}))
      on_firing_(trigger, time_ns, trigger.longer_than_ns ? length_ns : std::nullopt);
    return;
  }
}

}  // namespace weft::capture
