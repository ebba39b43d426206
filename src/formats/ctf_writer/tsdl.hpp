#pragma once

// The text of a trace's metadata.

#include <span>
#include <string>

#include "formats/ctf_writer/layout.hpp"

namespace weft::ctf_writer {

/// No packet crosses a multiple of this in its file.
constexpr size_t block_bytes = size_t{1} << 20;

std::string quoted(std::string_view text);

/// A member of a structure or a variant.
struct MemberName {
  std::string_view name;
  bool needs_length = false;
  std::string spelt;
  std::string length;  ///< The name of the member that goes before a sequence.
};
/// Gives the members unique TSDL identifiers, from which readers recover the original names where possible.
void spell(std::span<MemberName> names);

/// The names of the number types, the trace and its environment.
std::string tsdl_head(std::string_view more_header, std::string_view more_environment);

/// Everything before the first event: the trace, its environment, its clock and its stream class.
std::string tsdl_preamble(std::string_view more_environment = {});

/// What goes between the braces of an event's declaration, but for its id.
std::string tsdl_event_body(EventLayout layout);

}  // namespace weft::ctf_writer
