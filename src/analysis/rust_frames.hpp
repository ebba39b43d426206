#pragma once

// Tells a Rust program's own functions from those of the crates that it links statically. A release build has
// no lines of its own, and only its symbols to go by.

#include <weft/stack.hpp>

namespace weft::analysis {

enum class RustOrigin : uint8_t {
  own_or_not_rust,
  standard_library,  ///< Or weft's own crates.
  dependency,        ///< From a registry, or else one of the crates that most servers run on.
};

RustOrigin rust_origin_of(const Frame& frame);

}  // namespace weft::analysis
