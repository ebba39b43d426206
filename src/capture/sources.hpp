#pragma once

#include <memory>

#include "capture/source.hpp"

namespace weft::capture {

/// The sources that the options call for. Throws Error.
std::vector<std::unique_ptr<Source>> open_sources(RecordingOptions options);

}  // namespace weft::capture
