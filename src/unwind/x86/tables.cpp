#include "unwind/x86/tables.hpp"

namespace weft::unwind {
namespace {

/// Signed 32-bit offsets from the header, which is the encoding that every linker writes.
constexpr uint8_t table_encoding = 0x3b;

Cursor take_entry(Cursor& cursor) {
  const auto length = cursor.read<uint32_t>();
  return cursor.take(length == UINT32_MAX ? cursor.read<uint64_t>() : length);
}

/// In .debug_frame, an entry starts with the offset of its CIE, which is as wide as the entry's length. A CIE
/// has all ones there.
constexpr uint64_t debug_cie_mark = UINT64_MAX;

Cursor take_debug_entry(Cursor& cursor, uint64_t& cie_offset) {
  const bool is_wide = Cursor(cursor).read<uint32_t>() == UINT32_MAX;
  Cursor entry = take_entry(cursor);
  cie_offset = is_wide ? entry.read<uint64_t>() : entry.read<uint32_t>();
  if (!is_wide && cie_offset == UINT32_MAX) cie_offset = debug_cie_mark;
  return entry;
}

/// `entry` is a CIE, after the field that marks it as one.
bool read_common_part(Cursor entry, Fde& fde, bool& has_augmentation) {
  const auto version = entry.read<uint8_t>();
  Cursor letters = entry;
  while (entry.read<char>() != '\0') {
  }
  if (version >= 4) entry.take(2);
  fde.code_factor = entry.read_unsigned();
  fde.data_factor = entry.read_signed();
  if ((version == 1 ? entry.read<uint8_t>() : entry.read_unsigned()) != rip) return false;

  char letter = letters.read<char>();
  has_augmentation = letter == 'z';
  if (has_augmentation) {
    Cursor data = entry.take(entry.read_unsigned());
    while ((letter = letters.read<char>()) != '\0') {
      if (letter == 'R') fde.encoding = data.read<uint8_t>();
      if (letter == 'L') data.read<uint8_t>();
      if (letter == 'P') data.read_pointer(data.read<uint8_t>() & 0x0f);
      if (letter == 'S') fde.is_signal = true;
    }
  }
  fde.cie_program = entry;
  return letter == '\0' && entry.is_valid();
}

void read_own_part(Cursor entry, Cursor common_part, Fde& fde) {
  bool has_augmentation = false;
  if (!read_common_part(common_part, fde, has_augmentation)) return;
  fde.begin = entry.read_pointer(fde.encoding);
  const uint64_t size = entry.read_pointer(fde.encoding & 0x0f);
  if (has_augmentation) entry.take(entry.read_unsigned());
  fde.end = fde.begin + (entry.is_valid() ? size : 0);
  fde.program = entry;
}

/// Where the last entry that begins at or before `address` is; 0 if there is none.
uint64_t search_header(const Region& header, uint64_t address) {
  Cursor cursor(header, header.address);
  const auto version = cursor.read<uint8_t>();
  const auto pointer_encoding = cursor.read<uint8_t>();
  const auto count_encoding = cursor.read<uint8_t>();
  if (version != 1 || cursor.read<uint8_t>() != table_encoding) return 0;
  cursor.read_pointer(pointer_encoding);
  uint64_t entry = 0;
  uint64_t high = cursor.read_pointer(count_encoding);
  for (uint64_t low = 0; low < high && cursor.is_valid();) {
    const uint64_t middle = low + (high - low) / 2;
    Cursor row(header, cursor.address() + middle * 8);
    if (header.address + row.read<int32_t>() > address || !row.is_valid()) {
      high = middle;
    } else {
      entry = header.address + row.read<int32_t>();
      low = middle + 1;
    }
  }
  return entry;
}

}  // namespace

uint64_t frames_address_in(const Region& header) {
  const auto encoding = Cursor(header, header.address + 1).read<uint8_t>();
  return Cursor(header, header.address + 4).read_pointer(encoding);
}

bool read_fde(const Region& frames, uint64_t address, Fde& fde) {
  Cursor cursor(frames, address);
  Cursor entry = take_entry(cursor);
  if (!entry.has_more()) return false;
  fde = {.next_entry = cursor.address()};
  const uint64_t origin = entry.address();
  const auto distance = entry.read<uint32_t>();
  if (distance == 0) return true;
  cursor = {frames, origin - distance};
  Cursor common_part = take_entry(cursor);
  if (common_part.read<uint32_t>() == 0) read_own_part(entry, common_part, fde);
  return true;
}

bool read_debug_fde(const Region& frames, uint64_t address, Fde& fde) {
  Cursor cursor(frames, address);
  uint64_t cie_offset = 0;
  const Cursor entry = take_debug_entry(cursor, cie_offset);
  if (!cursor.is_valid()) return false;
  fde = {.next_entry = cursor.address()};
  if (!entry.is_valid() || cie_offset == debug_cie_mark) return true;
  cursor = {frames, cie_offset};
  const Cursor common_part = take_debug_entry(cursor, cie_offset);
  if (cie_offset == debug_cie_mark) read_own_part(entry, common_part, fde);
  // Linkers keep the entries of code that they discard, and move those to address 0, where they cover other
  // code.
  if (fde.begin == 0) fde.end = 0;
  return true;
}

Rule find_rule(const Tables& tables, uint64_t address) {
  const bool has_header = tables.header.size != 0;
  uint64_t entry = has_header ? search_header(tables.header, address) : tables.frames.address;
  for (Fde fde; read_fde(tables.frames, entry, fde);) {
    if (address >= fde.begin && address < fde.end) return rule_from(fde, address);
    if (has_header) break;
    entry = fde.next_entry;
  }
  return {};
}

}  // namespace weft::unwind
