#pragma once

#include <weft/arrow.h>

#include "tables/source.hpp"

namespace weft::tables {

struct StreamRequest {
  std::string table;  ///< As for Catalog::table.
  std::optional<std::vector<std::string>> columns = {};
  Options options = {};
  /// Called often while the traces are read, and once at the end. What it throws fails the stream.
  std::function<void(bool is_at_end)> poll = [](bool) {};
};

/// The stream owns the reader. Throws Error for an unknown table or column.
void export_stream(Reader reader, StreamRequest request, ArrowArrayStream& stream);

}  // namespace weft::tables
