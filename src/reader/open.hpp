#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/trace.hpp"

namespace weft::archive {
struct Unpacked;
}

namespace weft::reader {

/// The traces at a path, in whichever format they are. Throws Error.
std::vector<std::unique_ptr<model::Trace>> open_path(const std::string& path);

/// The traces in what has been unpacked, which must outlive them. Throws Error.
std::vector<std::unique_ptr<model::Trace>> open_unpacked(const archive::Unpacked& unpacked);

/// One of weft's own traces, which may still be being written. Throws Error.
std::unique_ptr<model::Trace> open_growing(const std::string& path);

}  // namespace weft::reader
