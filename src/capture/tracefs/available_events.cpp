#include "capture/tracefs/available_events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/names.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

constexpr std::array<std::string_view, 2> user_event_systems = {"user_events", "user_events_multi"};

}  // namespace

AvailableEvents::AvailableEvents(const Tracefs& tracefs)
    : tracefs_(tracefs), has_user_events_(tracefs.top.has("user_events_data")) {
  const std::optional<std::string> text = tracefs.top.read("available_events");
  if (!text) throw errno_error(errno, "cannot read tracefs's list of events");
  for (std::string_view rest = *text; !rest.empty();) names_.emplace_back(take_until(rest, '\n'));
  std::ranges::sort(names_);
}

std::vector<std::string> AvailableEvents::match(const std::string& pattern) const {
  std::vector<std::string> matches;
  for (const std::string& name : names_) {
    if (pattern == "all" || event_matches(pattern, name)) matches.push_back(name);
  }
  if (!matches.empty() || (has_user_events_ && names_user_events(pattern))) return matches;

  const std::string problem = fmt::format("no kernel event matches '{}'", pattern);
  if (names_user_events(pattern)) {
    throw Error(ENOENT, problem, "this kernel has no user_events",
                "use Linux 6.4 or later with CONFIG_USER_EVENTS; weft's own tracepoints need no -e");
  }
  std::string cause = suggest_names(pattern, names_);
  std::vector<std::string> systems;
  for (const std::string& name : names_) {
    const std::string system = name.substr(0, name.find(':'));
    if (systems.empty() || systems.back() != system) systems.push_back(system);
  }
  if (pattern.find_first_of(":_") == std::string::npos && !nearest_names(pattern, systems).empty()) {
    cause = suggest_names(pattern, systems);
  }
  throw Error(ENOENT, problem, cause, "'weft list' shows the kernel's events");
}

std::optional<KernelEvent> load_kernel_event(const Tracefs& tracefs, const std::string& name) {
  std::optional<std::string> text = tracefs.top.read(event_folder(name) + "/format");
  if (!text) return std::nullopt;
  auto format = ftrace::parse_event_format(name.substr(0, name.find(':')), *text, {});
  if (!format) return std::nullopt;
  // The folder of a user event with several formats has a suffix that the name in its format lacks.
  format->name = name.substr(name.find(':') + 1);
  return KernelEvent{std::move(*format), std::move(*text)};
}

std::vector<std::string> AvailableEvents::current_user_events() const {
  std::vector<std::string> names;
  for (const std::string_view system : user_event_systems) {
    for (const std::string& name : tracefs_.top.subfolders(fmt::format("events/{}", system))) {
      names.push_back(fmt::format("{}:{}", system, name));
    }
  }
  return names;
}

bool names_user_events(std::string_view pattern) {
  return pattern.starts_with(user_event_systems[0]) &&
         std::ranges::any_of(user_event_systems, [&](std::string_view system) {
           return glob_matches(pattern.substr(0, pattern.find(':')), system);
         });
}

std::string event_folder(std::string name) { return "events/" + name.replace(name.find(':'), 1, "/"); }

}  // namespace weft::capture
