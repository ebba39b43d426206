#pragma once

// From a channel's -e and --filter options to the events and kernel filters that they mean.

#include "capture/options.hpp"
#include "capture/tracefs/available_events.hpp"
#include "capture/tracefs/instance.hpp"

namespace weft::capture {

struct SelectedEvent {
  KernelEvent event;
  std::string filter;  ///< Empty for none.
};

/// The events that exist now. A filter applies to those of its pattern's events that have its fields, and an
/// event that is picked twice is recorded when either pick wants it. Throws Error for a pattern that picks
/// nothing, and for a filter that fits none of its events.
std::vector<SelectedEvent> select_events(const AvailableEvents& available,
                                         const std::vector<Selection>& selections);

/// The same for one event; empty if no pattern picks it.
std::optional<SelectedEvent> select_event(const AvailableEvents& available,
                                          const std::vector<Selection>& selections, const std::string& name);

/// Gives the kernel the event's filter, if it has one. Throws an Error with the kernel's reason.
void apply_filter(const Instance& instance, const SelectedEvent& selected);

}  // namespace weft::capture
