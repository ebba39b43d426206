#pragma once

// Copies the fields of a record that has only scalars and strings from the ring to the trace. Whole words
// are copied, and the next field or event overwrites the excess.

#include <bit>
#include <cstring>
#include <span>

#include "base/bytes.hpp"
#include "formats/ctf_writer/stream_writer.hpp"

namespace weft::capture {

/// This many bytes after a record may be read, and as many after its copy written.
constexpr int copy_margin = 16;
static_assert(copy_margin <= ctf_writer::slack_bytes && std::endian::native == std::endian::little);

/// The sizes of the runs of scalars between the strings.
struct PlainFields {
  std::span<const uint32_t> bytes_before_strings;
  uint32_t last_bytes = 0;
};

inline void copy_scalars(std::byte* to, const char* from, size_t size) {
  std::memcpy(to, from, copy_margin);
  for (size_t offset = copy_margin; offset < size; offset += copy_margin) [[unlikely]]
    std::memcpy(to + offset, from + offset, copy_margin);
}

/// Returns the size of the copy, which is less than the record's. It is 0 if a string holds a NUL or the
/// record is corrupt. The program can change the record meanwhile, so each byte is read once.
inline size_t copy_with_strings(const PlainFields& fields, std::byte* const to, const char* from,
                                const char* end) {
  std::byte* at = to;
  for (const size_t scalar_bytes : fields.bytes_before_strings) {
    if (scalar_bytes + sizeof(uint32_t) > static_cast<size_t>(end - from)) return 0;
    copy_scalars(at, from, scalar_bytes);
    at += scalar_bytes;
    const size_t size = load<uint32_t>(from + scalar_bytes);
    from += scalar_bytes + sizeof(uint32_t);
    if (size > static_cast<size_t>(end - from)) return 0;
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
      const auto word = load<uint64_t>(from + offset);
      store(at + offset, word);
      const uint64_t nulls = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
      if (nulls != 0 && offset + std::countr_zero(nulls) / 8 < size) return 0;
    }
    at = store(at + size, '\0');
    from += size;
  }
  if (end - from != fields.last_bytes) return 0;
  copy_scalars(at, from, fields.last_bytes);
  return at + fields.last_bytes - to;
}

}  // namespace weft::capture
