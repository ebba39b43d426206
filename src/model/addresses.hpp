#pragma once

#include <cstring>
#include <span>
#include <vector>

#include <weft/value.hpp>

namespace weft::model {

/// Copies the first integers of an array, which has at least as many as `words`.
inline void copy_words(const Value& array, std::span<uint64_t> words) {
  if (words.empty()) return;
  const Type* const element = array.packed_data() != nullptr ? array.type()->element.get() : nullptr;
  if (element != nullptr && element->bits == 64 && !element->swapped) {
    std::memcpy(words.data(), array.packed_data(), words.size_bytes());
  } else {
    for (size_t index = 0; index < words.size(); ++index) words[index] = array[index].bits();
  }
}

/// Replaces `addresses` with those of a stack.
inline void copy_addresses(const Value& stack, std::vector<uint64_t>& addresses) {
  addresses.resize(stack.size());
  copy_words(stack, addresses);
}

}  // namespace weft::model
