#pragma once

#include <fnmatch.h>

#include <cstdint>
#include <cstring>

#include "wire/control.hpp"

namespace weft::wire {

constexpr size_t max_name_length = 255;

/// Whether a -u pattern selects a tracepoint. A pattern without a colon may name the provider or the event,
/// and a span's name selects both of its events.
inline bool pattern_picks(const char* pattern, const char* full_name, SiteKind kind) {
  char name[max_name_length + 1] = {};
  std::strncpy(name, full_name, max_name_length);
  char* const colon = std::strchr(name, ':');
  if (colon == nullptr) return false;
  const bool is_qualified = std::strchr(pattern, ':') != nullptr;
  const char* const subject = is_qualified ? name : colon + 1;
  if (::fnmatch(pattern, subject, 0) == 0) return true;
  if (kind >= SiteKind::span_begin && kind <= SiteKind::keyed_end) {
    if (char* const suffix = std::strrchr(colon, '_')) *suffix = '\0';
    if (::fnmatch(pattern, subject, 0) == 0) return true;
  }
  *colon = '\0';
  return !is_qualified && ::fnmatch(pattern, name, 0) == 0;
}

/// The enable flags that RecorderConfig::rules gives to a tracepoint.
inline uint8_t enable_flags_for(const char* rules, const char* full_name, SiteKind kind) {
  uint8_t flags = 0;
  while (rules[0] != '\0' && rules[1] == '=') {
    const size_t length = std::strcspn(rules + 2, ",");
    char pattern[max_name_length + 1] = {};
    std::memcpy(pattern, rules + 2, length < max_name_length ? length : max_name_length);
    if (std::strcmp(pattern, "*") == 0 || pattern_picks(pattern, full_name, kind)) {
      flags |= static_cast<uint8_t>(rules[0] - '0');
    }
    rules += 2 + length;
    if (*rules == ',') ++rules;
  }
  return flags;
}

}  // namespace weft::wire
