#pragma once

// The tables of `weft query` as Arrow C streams. docs/fleet.md gives their types.
//
//   ArrowArrayStream stream;
//   weft::export_arrow(reader, "spans", stream);
//   auto batches = arrow::ImportRecordBatchReader(&stream);

#include <weft/arrow.h>

#include <optional>

#include <weft/stack.hpp>

namespace weft {

struct ArrowOptions {
  std::optional<std::vector<std::string>> columns = {};  ///< Without a list, all that are not hidden.
  bool has_origin = false;  ///< Whether `host` and `trace` are among those even for a single trace.
  std::vector<std::string> symbol_folders = {};
  // These are called on the thread that reads the stream.
  std::function<void(const Warning&)> on_warning = {};
  std::function<void(const Loss&)> on_loss = {};
};

/// The tables that every trace has, and then the selected kinds of event.
WEFT_API std::vector<std::string> table_names(const Reader& reader);

/// `table` is one of those, or a pattern for one table of several kinds of event. The stream has the reader's
/// selection but reads the traces anew, so it and its batches can outlive the reader. The caller releases it.
/// Throws Error for an unknown table or column, and leaves `stream` as it was.
WEFT_API void export_arrow(const Reader& reader, const std::string& table, ArrowArrayStream& stream,
                           const ArrowOptions& options = {});

}  // namespace weft
