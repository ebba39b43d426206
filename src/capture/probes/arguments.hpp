#pragma once

// From a function's signature, a USDT note or the user's list, to what the kernel is to fetch.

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

/// The arguments that can be read on entry: neither floating-point ones, nor any after a structure. Without
/// a signature, the six registers.
std::vector<Fetch> entry_fetches(const std::optional<symbols::Signature>& signature);
/// The result, if there is one that can be read.
std::vector<Fetch> return_fetches(const std::optional<symbols::Signature>& signature);

/// For a note's "-4@%edi 8@-16(%rbp)". An argument that the kernel cannot fetch has no place. `signature`
/// gives names and types in the place of the note's.
std::vector<Fetch> usdt_fetches(std::string_view arguments,
                                const std::optional<symbols::Signature>& signature);

}  // namespace weft::capture
