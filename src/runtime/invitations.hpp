#pragma once

// The two ways in which a starting module learns of recorders.

#include "wire/control.hpp"

namespace weft::runtime {

void take_seats_from_environment();
void copy_seats(const wire::Control& elder);

}  // namespace weft::runtime
