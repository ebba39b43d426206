#pragma once

#include "convert/sources.hpp"
#include "formats/ctf_writer/trace_writer.hpp"

namespace weft::convert {

/// Fills a converted trace's `weft` folder. `types` are the kinds of event that were written.
void write_side_files(const Job& job, const std::vector<const EventType*>& types, bool has_kernel_stacks,
                      ctf_writer::TraceWriter& trace);

}  // namespace weft::convert
