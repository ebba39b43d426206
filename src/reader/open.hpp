#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/trace.hpp"

namespace weft::reader {

/// The traces at a path, in whichever format they are. Throws Error.
std::vector<std::unique_ptr<model::Trace>> open_path(const std::string& path);

/// Has the kernel events in one of weft's own traces worded as the kernel words them.
void attach_printers(model::Trace& trace);

/// A file in the `weft` folder of a trace. Empty if it is missing, or is nothing that weft can have written.
std::string read_side_file(const std::string& path);

}  // namespace weft::reader
