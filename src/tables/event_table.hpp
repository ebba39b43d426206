#pragma once

#include "tables/event_columns.hpp"
#include "tables/source.hpp"

namespace weft::tables {

/// A row for each event of these types, which are the source's, in time order. EventStyle::frames needs a
/// symbolizer, which must outlive the table.
std::unique_ptr<Table> make_event_table(Source& source, std::vector<const EventType*> types, EventStyle style,
                                        Symbolizer* symbolizer = nullptr);

}  // namespace weft::tables
