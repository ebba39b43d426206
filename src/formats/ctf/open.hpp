#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/trace.hpp"

namespace weft::ctf {

/// Opens a trace of another format, or returns null for a file that is none.
using OpenFile = std::unique_ptr<model::Trace> (*)(const std::string& path);

/// Every CTF trace in or below a folder, and then what `open_file` makes of the files that are outside those.
/// The chunks of a rotated session become one trace. One that cannot be opened becomes a warning of another;
/// if none can, this throws Error.
std::vector<std::unique_ptr<model::Trace>> open(const std::string& folder, OpenFile open_file);

/// The trace's folder, if the path is that of a metadata file.
std::optional<std::string> folder_of_metadata(const std::string& path);

/// One of weft's own traces, which may still be being written. It is empty until its first refresh().
std::unique_ptr<model::Trace> open_live(const std::string& folder);

}  // namespace weft::ctf
