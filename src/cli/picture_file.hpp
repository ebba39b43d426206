#pragma once

#include <functional>
#include <string>

#include "present/text/output.hpp"

namespace weft::cli {

/// Throws Error if the path is a file or folder that a picture should not replace. Only one with the
/// picture's own extension is replaced, so that a trace given to -o by mistake is not lost.
void check_picture_path(const std::string& path, std::string_view extension);

/// Writes a file, or for "-" to `standard_output`. Returns the file's size. On failure, an earlier file is
/// kept.
uint64_t write_picture(const std::string& path, present::Output& standard_output,
                       const std::function<void(present::Output&)>& put);

}  // namespace weft::cli
