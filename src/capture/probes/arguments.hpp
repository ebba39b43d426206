#pragma once

// What the kernel is to fetch at a probe, and how the user describes it.

#include "symbols/debug_info.hpp"

namespace weft::capture {

/// A value that a probe records.
struct Fetch {
  symbols::Parameter parameter;
  std::string place;  ///< In the kernel's syntax: "%di", "+8(%sp)".

  /// With its type: "%di:s32".
  std::string text() const;
};

/// Reads "s32 fd, string path -> s64". Throws Error.
symbols::Signature parse_signature(std::string_view text);

}  // namespace weft::capture
