#pragma once

// The two ways in which a starting module learns of recorders.

#include "wire/control.hpp"

namespace weft::runtime {

/// From the environment, and from the file that recorders of the whole system write.
void discover_recorders();
void copy_recorder_slots(const wire::Control& started_control);

}  // namespace weft::runtime
