#pragma once

#include "formats/imported/importer.hpp"

namespace weft::imported {

/// Adds what a program wrote to trace_marker, if it is one of Android's markers, such as "B|1234|inflate".
/// `marker` has the time, the thread and the CPU. Returns false for any other text.
bool add_atrace_marker(Importer& importer, Draft marker, std::string_view text, Fields& fields);

}  // namespace weft::imported
