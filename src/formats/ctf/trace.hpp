#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/ctf/metadata/metadata.hpp"
#include "formats/ctf/stream/event_stream.hpp"

namespace weft::ctf {

/// Makes a trace of parsed metadata and its stream files, with no other I/O. Throws Error.
std::unique_ptr<model::Trace> make_trace(const std::string& folder, Metadata metadata,
                                         std::vector<std::unique_ptr<Source>> sources, Budget budget = {});

}  // namespace weft::ctf
