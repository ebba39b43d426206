#pragma once

// The two ways in which a starting module learns of recorders.

#include "wire/control.hpp"

namespace weft::runtime {

/// From the environment, and from the file that recorders of the whole system write.
void take_invited_seats();
void copy_seats(const wire::Control& elder);

}  // namespace weft::runtime
