#pragma once

// How a starting module finds its recorders.

#include "wire/control.hpp"

namespace weft::runtime {

/// Fills the recorder slots from the environment, and from the file that system-wide recorders write.
void discover_recorders();
void copy_recorder_slots(const wire::Control& started_control);

}  // namespace weft::runtime
