#include "capture/tracefs/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "base/names.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

constexpr const char* filter_example = "a filter looks like 'prev_pid > 100 && next_comm ~ \"kworker*\"'";

/// The names on the left of a filter's comparisons.
std::vector<std::string> compared_fields(std::string_view filter) {
  std::vector<std::string> names;
  bool expects_name = true;
  for (size_t at = 0; at < filter.size(); ++at) {
    const char letter = filter[at];
    if (letter == '"' || letter == '\'') {
      at = std::min(filter.find(letter, at + 1), filter.size());
    } else if (filter.substr(at, 2) == "&&" || filter.substr(at, 2) == "||") {
      expects_name = true;
      ++at;
    } else if (expects_name && std::strchr("(! \t\n", letter) == nullptr) {
      size_t end = at;
      while (end < filter.size() &&
             (std::isalnum(static_cast<unsigned char>(filter[end])) != 0 || filter[end] == '_'))
        ++end;
      if (end > at) names.emplace_back(filter.substr(at, end - at));
      expects_name = false;
    }
  }
  return names;
}

bool can_filter_on(const ftrace::EventFormat& format, const std::string& field) {
  // The kernel offers these on every event.
  return format.find(field) != nullptr || field == "cpu" || field == "CPU" || field == "common_cpu" ||
         field == "comm" || field == "COMM";
}

bool has_fields_of(const ftrace::EventFormat& format, const std::string& filter) {
  return std::ranges::all_of(compared_fields(filter),
                             [&](const std::string& field) { return can_filter_on(format, field); });
}

bool picks(const Selection& selection, const std::string& name) {
  return selection.pattern == "all" || event_matches(selection.pattern, name);
}

void check_filter_fits(const Selection& selection, const std::vector<SelectedEvent>& events) {
  std::vector<const ftrace::EventFormat*> formats;
  std::vector<std::string> known;
  for (const SelectedEvent& selected : events) {
    const ftrace::EventFormat& format = selected.event.format;
    if (!picks(selection, format.full_name())) continue;
    if (has_fields_of(format, selection.filter)) return;
    formats.push_back(&format);
    for (const ftrace::Field& field : format.fields) known.push_back(field.name);
  }
  if (formats.empty()) return;
  std::string cause = "none of its events has all of the filter's fields";
  for (const std::string& field : compared_fields(selection.filter)) {
    if (std::ranges::any_of(formats, [&](const auto* format) { return can_filter_on(*format, field); }))
      continue;
    const std::string suggestion = suggest_names(field, known);
    cause = fmt::format("there is no field '{}'{}{}", field, suggestion.empty() ? "" : "; ", suggestion);
    break;
  }
  throw Error(EINVAL, fmt::format("cannot use the filter '{}' on {}", selection.filter, selection.pattern),
              cause, "'weft list --fields' shows each event's fields");
}

/// The last entry of error_log, which is "[TIME] PLACE: error: REASON", "  Command: FILTER" and a caret.
std::string kernel_reason(const Instance& instance) {
  const std::string log = instance.folder().read("error_log").value_or("");
  const size_t command = log.rfind("\n  Command: ");
  const size_t reason = log.rfind("error: ", command);
  if (command == std::string::npos || reason == std::string::npos) return {};
  std::string_view rest = std::string_view(log).substr(reason + std::strlen("error: "));
  std::string text = fmt::format("the kernel says: {}", take_until(rest, '\n'));
  constexpr size_t label_width = std::string_view("  Command: ").size();
  while (!rest.empty()) {
    const std::string_view line = take_until(rest, '\n');
    if (line.size() > label_width) text += fmt::format("\n    {}", line.substr(label_width));
  }
  return text;
}

}  // namespace

std::optional<SelectedEvent> select_event(const AvailableEvents& available,
                                          const std::vector<Selection>& selections, const std::string& name) {
  std::optional<KernelEvent> event;
  std::vector<std::string> filters;
  for (const Selection& selection : selections) {
    if (!picks(selection, name)) continue;
    if (!event) event = available.load(name);
    if (!event) return std::nullopt;
    if (selection.filter.empty() || !has_fields_of(event->format, selection.filter)) {
      return SelectedEvent{std::move(*event), {}};
    }
    filters.push_back(selection.filter);
  }
  if (!event) return std::nullopt;
  std::string either;
  for (const std::string& filter : filters)
    either += fmt::format("{}({})", either.empty() ? "" : " || ", filter);
  return SelectedEvent{std::move(*event), filters.size() == 1 ? filters[0] : either};
}

std::vector<SelectedEvent> select_events(const AvailableEvents& available,
                                         const std::vector<Selection>& selections) {
  std::set<std::string> names;
  for (const Selection& selection : selections) {
    for (std::string& name : available.match(selection.pattern)) names.insert(std::move(name));
  }
  std::vector<SelectedEvent> events;
  for (const std::string& name : names) {
    std::optional<SelectedEvent> selected = select_event(available, selections, name);
    if (selected) {
      events.push_back(std::move(*selected));
    } else if (!names_user_events(name)) {
      throw Error(EIO, fmt::format("cannot record the kernel event {}", name), "its format cannot be read",
                  "leave it out of the -e patterns, or run weft with sudo");
    }
  }
  for (const Selection& selection : selections) {
    if (!selection.filter.empty()) check_filter_fits(selection, events);
  }
  return events;
}

void apply_filter(const Instance& instance, const SelectedEvent& selected) {
  const std::string name = selected.event.format.full_name();
  if (selected.filter.empty() || instance.folder().write(event_folder(name) + "/filter", selected.filter))
    return;
  const int code = errno;
  const std::string reason = kernel_reason(instance);
  throw Error(code, fmt::format("cannot use the filter '{}' on {}", selected.filter, name),
              reason.empty() ? std::strerror(code) : reason, filter_example);
}

}  // namespace weft::capture
