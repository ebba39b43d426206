#pragma once

// Tells a Rust program's own functions from those of the crates that it links statically. A release build has
// no lines of its own, and only its symbols to go by.

#include <optional>
#include <span>

#include <weft/cause.hpp>
#include <weft/stack.hpp>

namespace weft::analysis {

enum class RustOrigin : uint8_t {
  own_or_not_rust,
  standard_library,  ///< Or weft's own crates.
  dependency,        ///< From a registry, or else one of the crates that most servers run on.
};

RustOrigin rust_origin_of(const Frame& frame);

/// For the waits that park their thread or use a bare futex. `called` are the frames inside the user's own.
std::optional<Cause> cause_of_rust_futex(std::span<const Frame> called);

}  // namespace weft::analysis
