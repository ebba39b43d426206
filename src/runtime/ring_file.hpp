#pragma once

#include "runtime/mapped_ring.hpp"
#include "runtime/socket.hpp"

namespace weft::runtime {

/// Creates the ring's memfd, writes the module's site descriptions to it and sends it to the recorder. On
/// success the caller must map and close `file`.
SendResult send_new_ring(MappedRing& ring, const wire::RecorderConfig& config, int& file);

}  // namespace weft::runtime
