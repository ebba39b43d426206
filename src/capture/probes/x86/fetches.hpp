#pragma once

// Where x86-64 code keeps arguments and results.

#include "capture/probes/arguments.hpp"

namespace weft::capture {

/// The stack pointer, and on entry the return address.
constexpr std::string_view stack_pointer_place = "%sp", return_address_place = "$stack0";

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
