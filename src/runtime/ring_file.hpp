#pragma once

#include "runtime/mapped_ring.hpp"
#include "runtime/socket.hpp"

namespace weft::runtime {

/// A Hello with the process's id and clock, and the recorder's token.
wire::Hello make_hello(uint32_t version, unsigned recorder);

/// Creates the ring's memfd, writes the module's site descriptions to it and sends it to the recorder. On
/// success the caller must map and close `file`.
SendResult send_new_ring(MappedRing& ring, const wire::RecorderConfig& config, int& file);

}  // namespace weft::runtime
