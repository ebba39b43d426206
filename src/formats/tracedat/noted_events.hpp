#pragma once

// Restores the original names and types of the events that weft converted to a trace.dat.

#include "formats/tracedat/schema.hpp"

namespace weft::tracedat {

/// Changes a type that was made from `format` alone. The fields that the note is about leave the format.
void apply_note(const EventNote& note, ftrace::EventFormat& format, EventType& type, RecordKind& kind);

/// Decodes the values of a record that the note on its type marks as encoded. A value that cannot be decoded
/// is absent.
void complete_record(const RecordKind& kind, model::Record& record, model::Arena& arena);

}  // namespace weft::tracedat
