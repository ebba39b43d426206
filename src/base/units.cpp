#include "base/units.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/quantity.hpp"

namespace weft {

uint64_t parse_size_bytes(std::string_view text) {
  if (const auto size = read_size_bytes(text)) return *size;
  throw Error(EINVAL, fmt::format("'{}' is not a size", text), {},
              "give a number of bytes, or one with K, M or G after it, such as 64M or 1.5G");
}

uint64_t parse_duration_ns(std::string_view text) {
  if (const auto duration = read_duration_ns(text)) return *duration;
  throw Error(EINVAL, fmt::format("'{}' is not a duration", text), {},
              "give a number with ns, us, ms, s, m or h after it, such as 10ms or 1.5s");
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
