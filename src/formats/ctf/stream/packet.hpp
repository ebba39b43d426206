#pragma once

#include <optional>
#include <span>

#include "formats/ctf/decode/decoder.hpp"
#include "formats/ctf/decode/program.hpp"

namespace weft::ctf {

constexpr uint32_t packet_magic = 0xc1fc1fc1;

/// What a packet's header and context say. The values point into the bytes that they were read from.
struct Packet {
  const StreamPlan* plan = nullptr;
  const Value* header = nullptr;
  const Value* context = nullptr;
  uint64_t header_bits = 0;  ///< With the context.
  uint64_t content_bits = 0;
  uint64_t total_bytes = 0;
  uint64_t begin_clock = 0;
  /// The clock value from which the next packet's times continue, if not the last event's.
  uint64_t end_clock = 0;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  Roles roles = 0;
  bool has_whole_time = false;  ///< Whether its times can be known without the packets before it.
  /// A wrong magic number is tolerated if the file is a single packet, as there is no other packet to skip
  /// to.
  uint64_t magic = 0;
  uint64_t stream_id = 0;
  uint64_t sequence_number = 0;
  uint64_t discarded_events = 0;
  int32_t cpu = -1;

  bool has(Role role) const { return (roles & bit_of(role)) != 0; }
};

enum class PacketFault : uint8_t { none, out_of_bytes, magic, stream_class, sizes, fields };

/// Reads the packet that starts `bytes`, with the clock that the decoder has. One that states no size takes
/// up `bytes_to_end`.
PacketFault read_packet(const Program& program, Decoder& decoder, std::span<const std::byte> bytes,
                        uint64_t bytes_to_end, model::Arena& arena, Packet& packet);

const char* describe(PacketFault fault);

}  // namespace weft::ctf
