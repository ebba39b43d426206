#pragma once

#include "model/trace.hpp"

namespace weft::model {

/// A format whose traces are single files. reader/open.cpp has the table of them.
struct FileFormat {
  /// Whether the file starts as one of this format does. Throws Error if it cannot be read.
  bool (*has_signature)(const std::string& path);
  /// Whether a file of this name is to be opened when the user names only a folder above it.
  bool (*is_found_by_name)(std::string_view path);
  /// Throws Error if nothing of the file can be read. Lesser damage becomes warnings.
  std::unique_ptr<Trace> (*open)(const std::string& path);
};

}  // namespace weft::model
