#pragma once

// Small tools for the kernel's line-oriented files.

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace weft {

inline std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\n") - first + 1);
}

/// Removes from `text` and returns all before the first `separator`, which is dropped.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size() < text.size() ? head.size() + 1 : head.size());
  return head;
}

/// Removes `prefix` from `text`, if it starts with that.
inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// The number that `text` starts with, after any blanks.
inline std::optional<uint64_t> leading_number(std::string_view text, int base = 10) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  uint64_t value = 0;
  if (std::from_chars(text.begin(), text.end(), value, base).ec != std::errc()) return std::nullopt;
  return value;
}

/// The number after the first `label` in `text`.
inline std::optional<uint64_t> number_after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  return at == std::string_view::npos ? std::nullopt : leading_number(text.substr(at + label.size()));
}

}  // namespace weft
