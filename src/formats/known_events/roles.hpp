#pragma once

#include "model/meaning.hpp"

namespace weft::known_events {

/// Fills in the meaning of one type from its name and fields. `has_original_switches` says whether its trace
/// has the scheduler's own events for every switch, which leaves weft's copies of them only their stacks to
/// add.
void declare_role(EventType& type, bool has_original_switches);

}  // namespace weft::known_events
