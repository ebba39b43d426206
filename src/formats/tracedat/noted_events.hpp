#pragma once

// Gives the events that weft wrote the names and types that they had before.

#include "formats/tracedat/schema.hpp"

namespace weft::tracedat {

/// Changes a type that was made from `format` alone. The fields that the note is about leave the format.
void apply_note(const EventNote& note, ftrace::EventFormat& format, EventType& type, RecordKind& kind);

/// Does for one record what its kind's note calls for. A value that cannot be decoded is absent.
void complete_record(const RecordKind& kind, model::Record& record, model::Arena& arena);

}  // namespace weft::tracedat
