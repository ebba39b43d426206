#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace weft::imported {

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

/// A map that can be searched without making a string.
template <class Item>
using TextMap = std::unordered_map<std::string, Item, TextHash, std::equal_to<>>;

}  // namespace weft::imported
