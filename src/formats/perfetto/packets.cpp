#include "formats/perfetto/packets.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "formats/imported/input.hpp"
#include "formats/perfetto/perfetto.hpp"

namespace weft::perfetto {
namespace {

using imported::Input;

/// A trace is a message whose field 1 is repeated, so each packet starts with this byte and its size.
constexpr char packet_tag = '\n';
constexpr size_t max_unpacked_bytes = size_t{64} << 20, max_expansion = 1024;

enum class Framing : uint8_t { packet, end, cut, damaged };

/// The packet lasts until the input is next extended.
Framing take_packet(Input& input, std::string_view& packet) {
  constexpr size_t longest_header = 11;
  if (input.window().size() < longest_header) input.extend_to(longest_header);
  std::string_view rest = input.window();
  if (rest.empty()) return Framing::end;
  if (rest[0] != packet_tag) return Framing::damaged;
  rest.remove_prefix(1);
  uint64_t size = 0;
  try {
    size = take_packed(rest);
  } catch (const protozero::exception&) {
    return input.window().size() < longest_header ? Framing::cut : Framing::damaged;
  }
  const size_t header_size = input.window().size() - rest.size();
  if (size > Input::max_window_bytes - header_size) return Framing::damaged;
  if (rest.size() < size && !input.extend_to(header_size + size)) return Framing::cut;
  packet = input.window().substr(header_size, size);
  input.skip(header_size + size);
  return Framing::packet;
}

/// `step(room, size)` unpacks more, sets `size` to what it wrote, and returns whether there is yet more.
void unpack_in_steps(size_t packed_size, std::string& bytes, const auto& step) {
  constexpr size_t step_bytes = size_t{64} << 10;
  bytes.clear();
  for (bool has_more = true;
       has_more && bytes.size() < std::min(packed_size * max_expansion, max_unpacked_bytes);) {
    const size_t done = bytes.size();
    bytes.resize(done + step_bytes);
    size_t size = step_bytes;
    has_more = step(&bytes[done], size);
    bytes.resize(done + size);
  }
}

/// Returns whether all of it could be unpacked.
bool unpack(const WireField& packed, std::string& bytes) {
  if (packed.number == zstd_packets) {
    const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    ZSTD_inBuffer from = {packed.bytes.data(), packed.bytes.size(), 0};
    size_t result = 1;
    unpack_in_steps(packed.bytes.size(), bytes, [&](char* room, size_t& size) {
      ZSTD_outBuffer to = {room, size, 0};
      result = ZSTD_decompressStream(context.get(), &to, &from);
      size = to.pos;
      return ZSTD_isError(result) == 0 && (from.pos < from.size || (result != 0 && to.pos == to.size));
    });
    return result == 0;
  }
  z_stream stream = {.next_in = reinterpret_cast<const Bytef*>(packed.bytes.data()),
                     .avail_in = static_cast<uInt>(packed.bytes.size())};
  constexpr int any_header = MAX_WBITS + 32;
  int result = inflateInit2(&stream, any_header);
  unpack_in_steps(packed.bytes.size(), bytes, [&](char* room, size_t& size) {
    stream.next_out = reinterpret_cast<Bytef*>(room);
    stream.avail_out = static_cast<uInt>(size);
    result = inflate(&stream, Z_NO_FLUSH);
    size -= stream.avail_out;
    return result == Z_OK;
  });
  inflateEnd(&stream);
  return result == Z_STREAM_END;
}

}  // namespace

bool has_signature(const std::string& path) {
  // There is no magic number, and text can start with a newline too. Text has no control characters.
  constexpr int packets_to_check = 3;
  Input input(path, Input::Content::bytes);
  input.extend();
  const auto is_binary = [](unsigned char byte) { return byte < ' ' && (byte < '\t' || byte > '\r'); };
  if (!input.window().starts_with(packet_tag) || std::ranges::none_of(input.window(), is_binary))
    return false;
  for (int count = 0; count < packets_to_check; ++count) {
    std::string_view packet;
    const Framing framing = take_packet(input, packet);
    if (framing != Framing::packet) return framing != Framing::damaged && count != 0;
    try {
      find_field(packet, 0);
    } catch (const protozero::exception&) {
      return false;
    }
  }
  return true;
}

void read_packets(const std::string& path, const OnPacket& on_packet, const OnDamage& on_damage) {
  constexpr std::string_view malformed = "a packet is malformed, and the rest of it is skipped";
  Input input(path, Input::Content::bytes);
  std::string unpacked;
  for (;;) {
    const uint64_t offset = input.offset();
    std::string_view packet;
    const Framing framing = take_packet(input, packet);
    if (framing == Framing::cut) on_damage(offset, "the file ends in the middle of a packet");
    if (framing == Framing::damaged)
      on_damage(offset, "no packet starts here, so the rest of the file is skipped");
    if (framing != Framing::packet) return;
    try {
      const WireField packed = on_packet(packet);
      if (packed.number != zlib_packets && packed.number != zstd_packets) continue;
      if (!unpack(packed, unpacked)) on_damage(offset, "compressed packets are damaged or too large");
      for (const WireField& inner : Message(unpacked)) {
        try {
          if (inner.number == 1) on_packet(inner.bytes);
        } catch (const protozero::exception&) {
          on_damage(offset, malformed);
        }
      }
    } catch (const protozero::exception&) {
      on_damage(offset, malformed);
    }
  }
}

}  // namespace weft::perfetto
