#pragma once

#include <weft/reader.hpp>

namespace weft::analysis {

/// One pass over a reader's selection, from its start. Unlike followers, the callbacks are not kept.
void read_through(Reader& reader, const Callback<Event>& on_event, Callback<Loss> on_loss);

}  // namespace weft::analysis
