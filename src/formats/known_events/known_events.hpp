#pragma once

// The meaning of the events of the kernel, LTTng and weft, which several formats can hold.

#include "model/environment.hpp"
#include "model/trace.hpp"

namespace weft::known_events {

/// A conversion to trace.dat turns an event's stack into a separate record, and marks that record with this
/// field.
constexpr std::string_view made_stack_field = "weft_frames";
/// The environment's entry in which a weft trace names the source of its switches, then its guarantees.
constexpr std::string_view switches_entry = "weft_switches";

/// Gives each of a trace's event types its meaning, and the trace its coverage. A format calls this last,
/// when the types have their printers and the streams their sources, and again whenever a live trace has
/// grown.
void declare(model::Trace& trace);

/// Whether weft recorded or converted a trace with this environment.
bool is_written_by_weft(const model::Environment& environment);

/// Adds the entries from which declare() gives a converted trace this coverage.
void state_coverage(const model::SwitchCoverage& coverage, model::Environment& environment);

}  // namespace weft::known_events
