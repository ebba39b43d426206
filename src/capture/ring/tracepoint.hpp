#pragma once

// A site's description, taken from bytes that a program or a file supplied.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/ctf_writer/layout.hpp"
#include "wire/site.hpp"

namespace weft::capture {

struct TracepointField {
  std::string name;
  wire::FieldType type;
};

struct Tracepoint {
  std::string name;  ///< "provider:name"
  wire::SiteKind kind;
  std::vector<TracepointField> fields;  ///< For a marker, its format and arguments.
  /// How many of the fields a trace holds as contexts: a span's token, and then its coroutine's function.
  uint8_t context_count = 0;

  bool has_token() const { return context_count != 0; }
};

/// Takes one description from the front of `bytes`. Nothing if it is cut short, malformed or of another
/// version.
std::optional<Tracepoint> take_tracepoint(std::string_view& bytes);

/// The same for the whole of a site that was defined at run time, as wire/definitions.hpp lays those out.
std::optional<Tracepoint> take_defined_site(std::string_view& bytes);

/// The event as a trace holds it.
ctf_writer::EventLayout layout_of(const Tracepoint& tracepoint);

}  // namespace weft::capture
