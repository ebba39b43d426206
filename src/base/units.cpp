#include "base/units.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/error.hpp"

namespace weft {
namespace {

struct Unit {
  const char* suffix;
  double factor;
};

std::optional<uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const char* const end = text.data() + text.size();
  auto [rest, error] = std::from_chars(text.begin(), end, number, std::chars_format::fixed);
  if (error != std::errc{} || !(number >= 0)) return std::nullopt;
  if (rest != end && *rest == ' ') ++rest;
  const std::string suffix(rest, end);
  for (const Unit& unit : units) {
    const double value = number * unit.factor;
    if (::strcasecmp(suffix.c_str(), unit.suffix) == 0 && value < 0x1p63) return std::llround(value);
  }
  return std::nullopt;
}

}  // namespace

uint64_t parse_size_bytes(std::string_view text) {
  static constexpr Unit units[] = {{"", 1},         {"b", 1},       {"k", 0x1p10},  {"kb", 0x1p10},
                                   {"kib", 0x1p10}, {"m", 0x1p20},  {"mb", 0x1p20}, {"mib", 0x1p20},
                                   {"g", 0x1p30},   {"gb", 0x1p30}, {"gib", 0x1p30}};
  if (const auto size = parse_quantity(text, units)) return *size;
  throw Error(EINVAL, fmt::format("'{}' is not a size", text), {},
              "give a number of bytes, or one with K, M or G after it, such as 64M");
}

uint64_t parse_duration_ns(std::string_view text) {
  static constexpr Unit units[] = {{"", 1e9},  {"ns", 1},   {"us", 1e3},   {"µs", 1e3},  {"ms", 1e6},
                                   {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
  if (const auto duration = parse_quantity(text, units)) return *duration;
  throw Error(EINVAL, fmt::format("'{}' is not a duration", text), {},
              "give a number with ns, us, ms, s, m or h after it, such as 10ms");
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_size(uint64_t size_bytes) {
  const auto size = static_cast<double>(size_bytes);
  if (size >= 0x1p30) return fmt::format("{:.1f} GiB", size / 0x1p30);
  if (size >= 0x1p20) return fmt::format("{:.1f} MiB", size / 0x1p20);
  if (size >= 0x1p10) return fmt::format("{:.1f} KiB", size / 0x1p10);
  return fmt::format("{} B", size_bytes);
}

std::string format_duration(uint64_t duration_ns) {
  const auto duration = static_cast<double>(duration_ns);
  if (duration >= 1e9) return fmt::format("{:.2f} s", duration / 1e9);
  if (duration >= 1e6) return fmt::format("{:.1f} ms", duration / 1e6);
  if (duration >= 1e3) return fmt::format("{:.1f} us", duration / 1e3);
  return fmt::format("{} ns", duration_ns);
}

}  // namespace weft
