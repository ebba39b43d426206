#pragma once

// What `perf record` writes, to a file, a folder or a pipe.

#include "model/file_format.hpp"

namespace weft::perfdata {

/// Throws Error if the file cannot be read.
bool has_signature(const std::string& path);

/// perf keeps the previous recording beside a new one, with ".old" added, which this leaves out.
bool has_usual_name(std::string_view path);

/// Throws Error if nothing of the file can be read. Lesser damage becomes warnings.
std::unique_ptr<model::Trace> open(const std::string& path);

constexpr model::FileFormat file_format = {has_signature, has_usual_name, open};

}  // namespace weft::perfdata
