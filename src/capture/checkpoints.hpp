#pragma once

#include <memory>

#include "capture/source.hpp"

namespace weft::capture {

/// Writes weft:checkpoint events, which mark how far the recording reaches. A program that hangs has no
/// events, so nothing else would show how long it hung.
std::unique_ptr<Source> open_checkpoint_source(const ChannelSettings& channel);

}  // namespace weft::capture
