#pragma once

#include <compare>
#include <cstdint>

namespace weft::analysis {

struct GoroutineId {
  /// The number of every goroutine in a program that the recorder did not understand.
  static constexpr uint64_t unknown = UINT64_MAX;

  int64_t pid;
  uint64_t number;

  auto operator<=>(const GoroutineId&) const = default;
};

}  // namespace weft::analysis
