#include "formats/ctf/stream/packet.hpp"

#include <algorithm>

#include "formats/ctf/limits.hpp"

namespace weft::ctf {
namespace {

PacketFault fault_of(const Decoder& decoder) {
  return decoder.fault == Fault::out_of_bytes && decoder.limit < max_packet_header_bytes * 8
             ? PacketFault::out_of_bytes
             : PacketFault::fields;
}

}  // namespace

PacketFault read_packet(const Program& program, Decoder& decoder, std::span<const std::byte> bytes,
                        uint64_t bytes_to_end, model::Arena& arena, Packet& packet) {
  if (bytes.empty()) return PacketFault::out_of_bytes;
  decoder.attach(bytes.data(), 0, std::min(bytes.size(), max_packet_header_bytes) * 8);
  decoder.position = 0;
  decoder.seen = 0;
  packet.header = decoder.decode_members(program.packet_header, arena);
  packet.magic = decoder.role(Role::magic).value_or(packet_magic);
  if (packet.magic != packet_magic && (program.has_packet_sizes || packet.magic == 0))
    return PacketFault::magic;
  if (packet.header == nullptr) return fault_of(decoder);

  const std::optional<uint64_t> class_id = decoder.role(Role::stream_class_id);
  const auto stream = class_id ? program.streams.find(*class_id) : program.streams.begin();
  if (stream == program.streams.end()) return PacketFault::stream_class;
  const StreamPlan& plan = stream->second;
  packet.plan = &plan;
  if (plan.packets_set_clock) decoder.clock = 0;
  packet.context = decoder.decode_members(plan.packet_context, arena);
  if (packet.context == nullptr) return fault_of(decoder);

  const std::optional<uint64_t> content_bits = decoder.role(Role::content_bits);
  const uint64_t total_bits =
      decoder.role(Role::total_bits).value_or(content_bits ? align_up(*content_bits, 7) : bytes_to_end * 8);
  packet.header_bits = decoder.position;
  packet.content_bits = content_bits.value_or(total_bits);
  packet.total_bytes = total_bits / 8;
  if (packet.content_bits < packet.header_bits || total_bits < packet.content_bits || total_bits % 8 != 0 ||
      total_bits > INT64_MAX) {
    return PacketFault::sizes;
  }

  packet.roles = decoder.seen;
  packet.begin_clock = decoder.clock;
  packet.has_whole_time = !plan.has_clock || plan.packets_set_clock ||
                          (packet.has(Role::clock) && decoder.role_bits(Role::clock) == 64);
  packet.begin_ns = packet.end_ns = plan.clock.to_ns(decoder.clock);
  packet.end_clock = 0;
  if (const std::optional<uint64_t> end = decoder.role(Role::end_clock)) {
    // A tracer that crashed leaves 0 here.
    const uint64_t end_clock = advance_clock(decoder.clock, *end, decoder.role_bits(Role::end_clock));
    packet.end_ns = std::max(packet.begin_ns, plan.clock.to_ns(end_clock));
    if (program.metadata.is_tsdl && !packet.has_whole_time && decoder.role_bits(Role::end_clock) == 64)
      packet.end_clock = end_clock;
  }
  packet.stream_id = decoder.role(Role::stream_id).value_or(0);
  packet.sequence_number = decoder.role(Role::sequence_number).value_or(0);
  packet.discarded_events = decoder.role(Role::discarded_events).value_or(0);
  packet.cpu = plan.cpu_member ? static_cast<int32_t>(packet.context[*plan.cpu_member].bits()) : -1;
  return PacketFault::none;
}

const char* describe(PacketFault fault) {
  switch (fault) {
    case PacketFault::magic:
      return "no packet starts here (the magic number is wrong)";
    case PacketFault::stream_class:
      return "this packet is of a stream class that the metadata does not declare";
    case PacketFault::sizes:
      return "this packet's sizes are impossible";
    default:
      return "this packet's header cannot be decoded";
  }
}

}  // namespace weft::ctf
