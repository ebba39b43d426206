#pragma once

#include "capture/tracefs/tracefs.hpp"
#include "formats/ftrace/event_format.hpp"

namespace weft::capture {

struct KernelEvent {
  ftrace::EventFormat format;
  std::string format_text;
};

/// Empty if the event has gone, or has a format that cannot be used.
std::optional<KernelEvent> load_kernel_event(const Tracefs& tracefs, const std::string& name);

/// The events that the running kernel offers, each named "system:name". Failures throw Error.
class AvailableEvents {
 public:
  /// `tracefs` must outlive this object.
  explicit AvailableEvents(const Tracefs& tracefs);

  /// Sorted.
  const std::vector<std::string>& names() const { return names_; }

  /// The names that a pattern of -e picks. If there are none it throws, with the nearest names, unless the
  /// pattern names user events, which a program may yet register.
  std::vector<std::string> match(const std::string& pattern) const;

  std::optional<KernelEvent> load(const std::string& name) const { return load_kernel_event(tracefs_, name); }

  /// The user events that are registered at this moment.
  std::vector<std::string> current_user_events() const;
  bool has_user_events() const { return has_user_events_; }

 private:
  const Tracefs& tracefs_;
  std::vector<std::string> names_;
  bool has_user_events_;
};

/// Whether the pattern spells out a system of user events.
bool names_user_events(std::string_view pattern);

/// "events/SYSTEM/NAME"
std::string event_folder(std::string name);

}  // namespace weft::capture
