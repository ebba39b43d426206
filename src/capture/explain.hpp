#pragma once

// What --explain records.

#include <memory>

#include "capture/source.hpp"

namespace weft::capture {

/// Fills the last channel with as much of what `weft explain` needs as this user may record. The source that
/// it returns says what is missing, and marks how far the recording reaches.
std::unique_ptr<Source> fill_explain_channel(RecordingOptions& options, bool avoids_tracefs);

}  // namespace weft::capture
