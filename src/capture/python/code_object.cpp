#include "capture/python/code_object.hpp"

#include "base/bytes.hpp"
#include "base/utf8.hpp"
#include "capture/bpf/python_records.h"

namespace weft::capture {
namespace {

/// Six bits in each byte, the lowest first, and the sign in the lowest of all.
int64_t signed_number_at(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t index = 0; index < bytes.size() && index < 6; ++index) {
    number |= static_cast<uint64_t>(bytes[index] & 0x3f) << (6 * index);
    if ((bytes[index] & 0x40) == 0) break;
  }
  const auto size = static_cast<int64_t>(number >> 1);
  return (number & 1) != 0 ? -size : size;
}

}  // namespace

std::string utf8_of(std::string_view characters, size_t width) {
  std::string text;
  if (width != 1 && width != 2 && width != 4) return text;
  for (; characters.size() >= width; characters.remove_prefix(width)) {
    uint32_t point = 0;
    std::memcpy(&point, characters.data(), width);
    // Python keeps each byte of a path that is not UTF-8 as one of these surrogates.
    point >= 0xdc80 && point <= 0xdcff ? text.push_back(static_cast<char>(point)) : append_utf8(text, point);
  }
  return text;
}

std::optional<PythonCode> PythonCode::parse(std::span<const std::byte> record) {
  if (record.size() < sizeof(python_code)) return std::nullopt;
  const auto header = load<python_code>(record.data());
  std::string_view rest(reinterpret_cast<const char*>(record.data()), record.size());
  rest.remove_prefix(sizeof header);
  std::string_view parts[PYTHON_PART_COUNT];
  for (size_t part = 0; part < PYTHON_PART_COUNT; ++part) {
    if (rest.size() < header.sizes[part]) return std::nullopt;
    parts[part] = rest.substr(0, header.sizes[part]);
    rest.remove_prefix(header.sizes[part]);
  }
  return PythonCode{header.id, utf8_of(parts[PYTHON_NAME], header.character_bytes[PYTHON_NAME]),
                    utf8_of(parts[PYTHON_FILE], header.character_bytes[PYTHON_FILE]), header.first_line,
                    std::string(parts[PYTHON_LINES])};
}

/// Only an entry's first byte has its top bit set. Its next four bits are the entry's form, and the last
/// three count the two-byte units of code that it covers, less one.
uint32_t PythonCode::line_at(uint32_t offset) const {
  enum Form : uint8_t { same_line = 10, next_line, line_after_next, without_columns, long_form };
  // A generator that has not begun is just before its first instruction.
  if (static_cast<int32_t>(offset) < 0) return first_line;
  int64_t line = first_line;
  uint64_t end = 0;
  for (size_t at = 0; at < line_table.size(); ++at) {
    const auto first = static_cast<uint8_t>(line_table[at]);
    if (first < 0x80) continue;
    const unsigned form = first >> 3 & 0xf;
    if (form == next_line || form == line_after_next) line += form - same_line;
    if (form == without_columns || form == long_form)
      line += signed_number_at(std::string_view(line_table).substr(at + 1));
    end += uint64_t{2} * ((first & 7) + 1);
    if (offset < end) return static_cast<uint32_t>(std::max<int64_t>(line, 0));
  }
  return 0;
}

}  // namespace weft::capture
