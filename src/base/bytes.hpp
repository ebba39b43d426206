#pragma once

#include <cstddef>
#include <cstring>

namespace weft {

/// Reads a value in the machine's byte order from an address of any alignment.
template <class Value>
Value load(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Writes a value in the machine's byte order, and returns the address after it.
template <class Value>
std::byte* store(std::byte* to, Value value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

}  // namespace weft
