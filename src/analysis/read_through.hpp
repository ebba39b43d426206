#pragma once

#include <weft/reader.hpp>

namespace weft::analysis {

/// One pass over a reader's selection, from its start or from a time. Unlike followers, the callbacks are not
/// kept.
void read_through(Reader& reader, const Callback<Event>& on_event, Callback<Loss> on_loss,
                  std::optional<int64_t> from_ns = std::nullopt);

}  // namespace weft::analysis
