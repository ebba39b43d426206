#pragma once

#include <memory>

#include "capture/source.hpp"

namespace weft::capture {

/// The sources that the options call for. Started in this order and stopped in the reverse, they leave no
/// span outside the time that the kernel's events cover. Throws Error.
std::vector<std::unique_ptr<Source>> open_sources(RecordingOptions options);

}  // namespace weft::capture
