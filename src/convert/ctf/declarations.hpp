#pragma once

// TSDL for values of any type, as model/encoding.hpp lays them out. docs/trace-layout.md describes the
// result.

#include "convert/writer.hpp"
#include "formats/ctf_writer/stream_writer.hpp"

namespace weft::convert {

/// Maps a substitute identifier to the original name, where TSDL cannot spell that or a structure has it
/// twice.
using Aliases = std::map<std::string, std::string>;

/// Declares an event's `context` or `fields`.
std::string declare_scope(std::string_view scope, const std::vector<Member>& members, Aliases& aliases,
                          Omissions& omissions);

std::string declare_stream_class(const ctf_writer::PacketShape& shape);
/// Also declares the types of timestamps, which the stream classes use.
std::string declare_clock(const Clock& clock);

/// Whether a value of the type needs a length or a tag, which babeltrace2 2.0 cannot find in a context.
bool has_selector(const Type& type);

}  // namespace weft::convert
