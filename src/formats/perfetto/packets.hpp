#pragma once

#include <functional>
#include <string>

#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {

/// The fields of TracePacket that hold other packets.
constexpr uint32_t zlib_packets = 50, zstd_packets = 133;

/// Returns the packet's content, which is its one field with bytes beside any state of its sequence.
using OnPacket = std::function<WireField(std::string_view packet)>;
using OnDamage = std::function<void(uint64_t offset, std::string_view message)>;

/// Gives a file's TracePackets in order, those within compressed ones too. One for which `on_packet` throws
/// protozero::exception is reported as damage.
void read_packets(const std::string& path, const OnPacket& on_packet, const OnDamage& on_damage);

}  // namespace weft::perfetto
