#include "capture/triggers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "capture/field_values.hpp"

namespace weft::capture {
namespace {

/// Spans that never end must not fill the recorder's memory.
constexpr size_t max_watched_spans = 200'000;

bool is_span(const ctf_writer::EventLayout& layout) {
  return layout.role.ends_with("-begin") || layout.role.ends_with("-end");
}
std::string stem_of(const ctf_writer::EventLayout& layout) {
  return layout.name.substr(0, layout.name.rfind('_'));
}

/// A number that a span's beginning and end share, by which they are paired.
uint64_t span_key_of(const ctf_writer::EventLayout& layout, std::string_view bytes,
                     const ctf_writer::Origin& origin) {
  if (layout.role.starts_with("keyed")) return value_at(0, layout, bytes, origin).bits();
  if (layout.context.empty()) return origin.tid;
  const auto context = [&](std::string_view name) { return context_number(name, layout, bytes).value_or(0); };
  // Coroutines, fibres and goroutines move between the threads of their process.
  uint64_t key = 0;
  for (const uint64_t part : {context("span_token"), context("goroutine"), context("call_frame")})
    key = (key ^ part) * 0x9e3779b97f4a7c15;
  return key != 0 ? key ^ origin.pid : origin.tid;
}

}  // namespace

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

std::optional<Triggers::Watch> Triggers::watch_for(const Trigger& trigger,
                                                   const ctf_writer::EventLayout& layout) {
  Watch watch = {&trigger};
  const bool names_span = is_span(layout) && event_matches(trigger.pattern, stem_of(layout));
  if (trigger.longer_than_ns) {
    if (!names_span) return std::nullopt;
    watch.span = spans_.try_emplace({&trigger, stem_of(layout)}, spans_.size()).first->second;
    return watch;
  }
  if (!event_matches(trigger.pattern, layout.name) && !(names_span && layout.role.ends_with("-begin")))
    return std::nullopt;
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
    const ctf_writer::EventLayout& layout = trace_.layouts().at(watches_by_id_.size());
    std::vector<Watch>& watches = watches_by_id_.emplace_back();
    for (const Trigger& trigger : triggers_) {
      if (std::optional<Watch> watch = watch_for(trigger, layout)) watches.push_back(std::move(*watch));
    }
  }
  return !watches_by_id_[id].empty();
}

std::vector<std::string> Triggers::find_unmatched() {
  std::vector<std::string> texts;
  for (const Trigger& trigger : triggers_) {
    const auto is_watched = [&](const ctf_writer::EventLayout& layout) {
      return watch_for(trigger, layout).has_value();
    };
    if (!trigger.text.empty() && std::ranges::none_of(trace_.layouts(), is_watched))
      texts.push_back(trigger.text);
  }
  return texts;
}

std::optional<uint64_t> Triggers::track_span(const Watch& watch, const ctf_writer::EventSink& sink,
                                             const ctf_writer::EventLayout& layout, uint64_t key,
                                             uint64_t time_ns) {
  if (open_spans_.size() >= max_watched_spans) open_spans_.clear();
  std::vector<uint64_t>& begins = open_spans_[{watch.span, &sink, key}];
  if (layout.role.ends_with("-begin")) {
    if (begins.size() >= max_watched_spans) begins.clear();
    begins.push_back(time_ns);
    return std::nullopt;
  }
  std::optional<uint64_t> length_ns;
  if (!begins.empty()) {
    length_ns = time_ns - std::min(begins.back(), time_ns);
    begins.pop_back();
  }
  if (begins.empty()) open_spans_.erase({watch.span, &sink, key});
  return length_ns;
}

void Triggers::see(const ctf_writer::EventSink& sink, const ctf_writer::Origin& origin, uint64_t time_ns,
                   ctf_writer::EventId id, std::string_view bytes) {
  const ctf_writer::EventLayout& layout = trace_.layouts()[id];
  const auto value = [&](size_t index) { return value_at(index, layout, bytes, origin); };
  bool has_fired = false;
  for (const Watch& watch : watches_by_id_[id]) {
    const Trigger& trigger = *watch.trigger;
    std::optional<uint64_t> length_ns;
    if (trigger.longer_than_ns) {
      length_ns = track_span(watch, sink, layout, span_key_of(layout, bytes, origin), time_ns);
      if (length_ns <= trigger.longer_than_ns) continue;
    } else if (trigger.filter &&
               !trigger.filter->matches([&](size_t slot) { return value(watch.indices[slot]); })) {
      continue;
    }
    if (std::exchange(has_fired, true)) continue;
    if (!copies_.is_copy(&sink, {layout.name, origin.tid, without_context(layout, bytes), time_ns}))
      on_firing_(trigger, time_ns, length_ns);
  }
}

}  // namespace weft::capture
