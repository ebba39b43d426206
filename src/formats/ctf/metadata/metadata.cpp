#include "formats/ctf/metadata/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/plain_text.hpp"
#include "formats/ctf/limits.hpp"
#include "model/environment.hpp"

namespace weft::ctf {
namespace {

// A metadata packet starts with: magic (4 bytes), UUID (16), checksum (4), content bits (4), total bits (4),
// then a byte each for compression, encryption, checksum scheme, major and minor. CTF 2 adds three reserved
// bytes and the header's own length in bits (4).
constexpr uint32_t metadata_magic = 0x75d11d57;
constexpr size_t content_bits_at = 24;
constexpr size_t total_bits_at = 28;
constexpr size_t compression_at = 32;
constexpr size_t encryption_at = 33;
constexpr size_t major_at = 35;
constexpr size_t version_1_header_bytes = 37;
constexpr size_t header_bits_at = 40;

}  // namespace

std::string_view Metadata::environment_entry(std::string_view name) const {
  return model::environment_entry(environment, name);
}

void Metadata::leave_out_event(std::string reason) {
  if (left_out.size() == max_unreadable_events) refuse(std::move(reason));
  left_out.push_back("an event cannot be read: " + reason);
}

std::string metadata_text(std::string file) {
  if (file.size() < sizeof metadata_magic) return file;
  const bool swapped = load<uint32_t>(file.data()) == __builtin_bswap32(metadata_magic);
  if (!swapped && load<uint32_t>(file.data()) != metadata_magic) return plain_text(std::move(file));

  std::string text;
  for (std::string_view rest = file; rest.size() >= version_1_header_bytes;) {
    const auto word = [&](size_t offset) {
      const uint32_t stored = offset + sizeof(uint32_t) <= rest.size() ? load<uint32_t>(&rest[offset]) : 0;
      return swapped ? __builtin_bswap32(stored) : stored;
    };
    const size_t header_bytes = rest[major_at] == 2 ? word(header_bits_at) / 8 : version_1_header_bytes;
    const size_t content_bytes = word(content_bits_at) / 8;
    const size_t total_bytes = word(total_bits_at) / 8;
    if (word(0) != metadata_magic || header_bytes < version_1_header_bytes || content_bytes < header_bytes ||
        total_bytes < content_bytes) {
      if (text.empty()) refuse("the header of its first packet is damaged");
      // No text holds a NUL, so the parser will stop here and say so.
      return text + '\0';
    }
    if (rest[compression_at] != 0 || rest[encryption_at] != 0) refuse("it is compressed or encrypted");
    const std::string_view content =
        rest.substr(std::min(header_bytes, rest.size()), content_bytes - header_bytes);
    text += content.substr(0, content.find_last_not_of('\0') + 1);
    rest.remove_prefix(std::min(total_bytes, rest.size()));
  }
  return text;
}

Metadata parse_metadata(std::string_view text) {
  Metadata metadata;
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) refuse("it is empty");
  metadata.is_tsdl = text[first] != '\x1e';
  try {
    (metadata.is_tsdl ? parse_tsdl : parse_fragments)(text, metadata);
  } catch (const Error& error) {
    if (metadata.events.empty() && metadata.streams.empty()) throw;
    metadata.damage = error.problem();
  }
  if (metadata.is_tsdl && metadata.order == ByteOrder::of_trace) {
    refuse(metadata.damage.empty() ? "it has no trace block with a byte_order" : metadata.damage);
  }
  if (metadata.is_tsdl && metadata.streams.empty()) metadata.streams.emplace_back();
  return metadata;
}

}  // namespace weft::ctf
