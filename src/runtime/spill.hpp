#pragma once

#include "runtime/payload.hpp"

namespace weft::runtime {

/// Writes an event to a spill file, which takes no mapping. False if that cannot be done.
bool spill_event(unsigned recorder, const Payload& payload, Extent stack);

}  // namespace weft::runtime
