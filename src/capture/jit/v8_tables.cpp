#include "capture/jit/v8_tables.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/bytes.hpp"

namespace weft::capture {
namespace {

/// Seven bits to a byte.
uint64_t take_varint(std::string_view& bytes) {
  uint64_t number = 0;
  bool has_more = true;
  for (unsigned shift = 0; has_more && shift < 64 && !bytes.empty(); shift += 7, bytes.remove_prefix(1)) {
    number |= static_cast<uint64_t>(bytes[0] & 0x7f) << shift;
    has_more = (bytes[0] & 0x80) != 0;
  }
  return number;
}

int64_t take_zigzag(std::string_view& bytes) {
  const uint64_t number = take_varint(bytes);
  return static_cast<int64_t>((number >> 1) ^ -(number & 1));
}

}  // namespace

uint64_t value_in_force(const V8Table& table, int64_t offset) {
  const auto after = std::ranges::upper_bound(table, std::pair(offset, UINT64_MAX));
  return after != table.begin() ? after[-1].second : 0;
}

V8Table read_positions(std::string_view bytes, bool has_flags) {
  V8Table table;
  // Offsets count from -1, which is the function's entry.
  for (uint64_t at = UINT64_MAX, position = 0; !bytes.empty();) {
    // Before V8 14 there is one flag, which says whether a statement begins there.
    at += take_varint(bytes) >> (has_flags ? 2 : 1);
    position += take_zigzag(bytes);
    table.emplace_back(static_cast<int64_t>(at), position);
  }
  return table;
}

V8Table read_baseline_offsets(std::string_view bytes, std::string_view bytecode, std::string_view sizes) {
  // The first four bytecodes are prefixes that widen the next one's operands. Each width has a row of sizes.
  constexpr size_t prefix_count = 4, row_count = 3;
  const size_t row_size = sizes.size() / row_count;
  V8Table table;
  // The table has the length of the prologue, and then that of each bytecode's instructions.
  uint64_t instruction = take_varint(bytes);
  size_t at = 0;
  for (; !bytes.empty() && at < bytecode.size(); instruction += take_varint(bytes)) {
    table.emplace_back(static_cast<int64_t>(instruction), at + 1);
    size_t code = static_cast<uint8_t>(bytecode[at]), row = 0;
    if (code < prefix_count && at + 1 < bytecode.size()) {
      row = 1 + code % 2;
      code = static_cast<uint8_t>(bytecode[++at]);
    }
    if (code >= row_size) return {};
    at += static_cast<uint8_t>(sizes[row * row_size + code]);
  }
  return bytes.empty() && at == bytecode.size() ? table : V8Table();
}

// Relocations are written backwards, and each of these begins with its kind and a step in the code. An exit
// has four, of consecutive kinds:
//
//   kind, step, place in the script (4);  kind, 0, inlined call (4);  kind, 0, reason;  kind, 0, index (4)
//
// The kinds' numbers change with V8's version, so the exits are found by this shape and by their indexes.
V8Table read_exit_positions(std::string_view relocations) {
  constexpr size_t exit_bytes = 21, kind_step = 4;
  const std::string bytes(relocations.rbegin(), relocations.rend());
  V8Table table;
  for (size_t at = 0; at + exit_bytes <= bytes.size();) {
    const char* const exit = &bytes[at];
    const auto follows = [&](size_t offset, size_t count) {
      return load<uint16_t>(exit + offset) == load<uint8_t>(exit) + count * kind_step;
    };
    if (!follows(6, 1) || !follows(12, 2) || !follows(15, 3) || load<uint32_t>(exit + 17) != table.size()) {
      ++at;
      continue;
    }
    const uint64_t place = load<uint32_t>(exit + 2) + 1U, call = load<uint32_t>(exit + 8) + 1U;
    table.emplace_back(table.empty() ? 0 : table.back().first + load<uint8_t>(exit + 1),
                       place << 1 | call << 31);
    at += exit_bytes;
  }
  return table;
}

// The header has the number of entries at byte 4, and the widths of their fields at byte 8. An entry is
//
//   return address;  its exit's index plus 1;  that exit's offset plus 1;  one byte;  registers
MaglevSafepoints::MaglevSafepoints(std::string_view header) {
  constexpr size_t max_count = 65'536;
  if (header.size() != header_bytes) return;
  const auto widths = load<uint32_t>(&header[8]);
  offset_bytes = widths >> 4 & 7;
  index_bytes = widths >> 7 & 7;
  entry_bytes = 2 * offset_bytes + index_bytes + 1 + (widths >> 1 & 7);
  const bool has_exits = (widths & 1) != 0;
  count = has_exits ? std::min<size_t>(load<uint32_t>(&header[4]), max_count) : 0;
}

V8Table MaglevSafepoints::positions(std::string_view entries, const V8Table& exits,
                                    int64_t exits_offset) const {
  V8Table table;
  for (; entries.size() >= entry_bytes; entries.remove_prefix(entry_bytes)) {
    const auto number = [&](size_t at, size_t size) {
      int64_t value = 0;
      std::memcpy(&value, entries.data() + at, size);
      return value;
    };
    const auto index = static_cast<size_t>(number(offset_bytes, index_bytes) - 1);
    if (index < exits.size() &&
        exits_offset + exits[index].first == number(offset_bytes + index_bytes, offset_bytes) - 1)
      table.emplace_back(number(0, offset_bytes), exits[index].second);
  }
  return table;
}

}  // namespace weft::capture
