#pragma once

#include "runtime/socket.hpp"
#include "runtime/state.hpp"

namespace weft::runtime {

/// Makes the link's ring, describes the module's sites in it and sends it to the recorder. Unless that is
/// done, the link is left with no ring.
Delivery create_ring(Link& link, const wire::Invitation& invitation);

void unmap_ring(Link& link);

}  // namespace weft::runtime
