#pragma once

#include "runtime/link.hpp"
#include "runtime/socket.hpp"

namespace weft::runtime {

/// Makes the file of the link's ring, describes the module's sites in it and sends it to the recorder. If
/// that is done, the caller is to map and close `file`.
Delivery send_new_ring(Link& link, const wire::RecorderConfig& config, int& file);

}  // namespace weft::runtime
