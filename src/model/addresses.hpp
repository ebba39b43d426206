#pragma once

#include <cstring>
#include <vector>

#include <weft/value.hpp>

namespace weft::model {

/// Replaces `addresses` with those of a stack.
inline void copy_addresses(const Value& stack, std::vector<uint64_t>& addresses) {
  addresses.resize(stack.size());
  if (addresses.empty()) return;
  const Type* const element = stack.packed_data() != nullptr ? stack.type()->element.get() : nullptr;
  if (element != nullptr && element->bits == 64 && !element->swapped) {
    std::memcpy(addresses.data(), stack.packed_data(), addresses.size() * sizeof(uint64_t));
  } else {
    for (size_t index = 0; index < addresses.size(); ++index) addresses[index] = stack[index].bits();
  }
}

}  // namespace weft::model
