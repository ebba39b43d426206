#pragma once

#include <string>

namespace weft::cli {

/// Starts $BROWSER on a file, or on a desktop xdg-open, and does not wait for it. False if there is neither.
/// Throws Error if it cannot be started.
bool open_in_browser(const std::string& path);

}  // namespace weft::cli
