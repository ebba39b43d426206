#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/trace.hpp"

namespace weft::ctf {

/// Every CTF trace in or below a folder. The chunks of a rotated session become one trace. One that cannot be
/// opened becomes a warning of another; if none can, this throws Error.
std::vector<std::unique_ptr<model::Trace>> open(const std::string& folder);

/// One of weft's own traces, which may still be being written. It is empty until its first refresh().
std::unique_ptr<model::Trace> open_live(const std::string& folder);

}  // namespace weft::ctf
