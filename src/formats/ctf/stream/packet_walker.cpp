#include "formats/ctf/stream/packet_walker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "formats/ctf/limits.hpp"

namespace weft::ctf {
namespace {

const Node* magic_field(const Program& program) {
  const std::vector<Node>& fields = program.packet_header.children;
  return !fields.empty() && fields[0].roles == bit_of(Role::magic) ? fields.data() : nullptr;
}

/// The increase of a counter of `bits` bits, which may wrap around. A counter that went back has been reset,
/// so its increase is unknown.
uint64_t increase(uint64_t before, uint64_t now, unsigned bits) {
  const uint64_t difference = advance_clock(before, now, bits) - before;
  return difference > INT64_MAX ? 0 : difference;
}

}  // namespace

void PacketWalker::warn(model::Batch& batch, uint64_t offset, std::string message, bool is_damage) const {
  batch.warnings.push_back({source().path, offset, std::move(message), is_damage});
}

PacketFault PacketWalker::peek(uint64_t offset, model::Batch& batch, size_t read_bytes) {
  const StreamFile& file = files[at.decoded.file];
  std::span<const std::byte> bytes = window.from(*file.source, offset);
  PacketFault fault = PacketFault::none;
  for (bool is_fresh = false;; is_fresh = true) {
    decoder.clock = at.clock;
    fault = read_packet(program, decoder, bytes, file.source->size - offset, batch.arena, packet);
    if (fault != PacketFault::out_of_bytes || !batch.records.empty() || (is_fresh && window.is_at_end()))
      break;
    bytes = window.load(*file.source, offset, std::max(read_bytes, bytes.size() * 2));
  }
  if (fault != PacketFault::none || file.block_bytes == 0) return fault;
  // weft pads a packet only to fill a block.
  const uint64_t room = file.block_bytes - (offset & (file.block_bytes - 1));
  const bool fits = packet.total_bytes == room ||
                    (packet.total_bytes < room && packet.content_bits / 8 == packet.total_bytes);
  return fits ? PacketFault::none : PacketFault::sizes;
}

PacketWalker::Step PacketWalker::find_packet(model::Batch& batch, size_t read_bytes, StreamPosition until) {
  while (at.decoded.file < files.size() && at.decoded < until) {
    if (at.offset == source().size) {
      if (is_live) break;
      next_file();
      continue;
    }
    const PacketFault fault =
        at.offset < source().size ? peek(at.offset, batch, read_bytes) : PacketFault::out_of_bytes;
    if (fault != PacketFault::none) {
      if (!batch.records.empty()) return Step::needs_empty_batch;
      if (is_live && fault == PacketFault::out_of_bytes && window.error() == 0) break;
      recover(batch, fault);
    } else if (is_live && at.offset + packet.total_bytes > source().size) {
      break;
    } else if (is_repeated_in_next_file()) {
      next_file();
    } else {
      return StreamPosition{at.decoded.file, at.offset * 8} < until ? Step::found : Step::ended;
    }
  }
  return Step::ended;
}

/// Snapshots of one ring buffer overlap.
bool PacketWalker::is_repeated_in_next_file() const {
  if (at.decoded.file + 1 == files.size() || !packet.has(Role::sequence_number)) return false;
  const Packet& next = *files[at.decoded.file + 1].first;
  return packet.sequence_number >= next.sequence_number && packet.begin_ns >= next.begin_ns;
}

void PacketWalker::next_file() {
  at.decoded = {at.decoded.file + 1, 0};
  at.offset = 0;
}

void PacketWalker::recover(model::Batch& batch, PacketFault fault) {
  const uint64_t size = source().size;
  const uint64_t sound_offset = at.decoded.bit / 8;
  const int read_error = window.error();
  const bool is_cut = fault == PacketFault::out_of_bytes;
  std::optional<uint64_t> next;
  if (magic_field(program) != nullptr) {
    // The fault may lie in the size of the packet before, so the search starts where that one's events ended.
    next = search_for_packet((at.decoded.bit + 7) / 8, batch);
  } else if (!is_cut && at.previous.total_bytes != 0) {
    for (uint64_t offset = at.offset; !next && (offset += at.previous.total_bytes) < size;) {
      batch.arena.clear();
      if (peek(offset, batch, max_packet_header_bytes) == PacketFault::none) next = offset;
    }
  }

  if (next && *next < at.offset) {
    warn(batch, sound_offset, fmt::format("this packet's size is wrong; going on at byte {}", *next));
  } else if (next) {
    warn(batch, at.offset, fmt::format("{}; going on at byte {}", describe(fault), *next));
  } else if (read_error != 0) {
    warn(batch, sound_offset, fmt::format("the rest cannot be read: {}", std::strerror(read_error)));
  } else if (is_cut) {
    warn(batch, std::min(sound_offset, size),
         fmt::format("the file is cut short: it ends at byte {}, in the middle of a packet", size));
  } else {
    warn(batch, at.offset, fmt::format("{}; skipping the rest of the file", describe(fault)));
  }
  if (!next) return next_file();
  at.offset = *next;
  at.decoded.bit = *next * 8;
}

std::optional<uint64_t> PacketWalker::search_for_packet(uint64_t from, model::Batch& batch) {
  const bool swapped = magic_field(program)->type->swapped;
  const uint32_t magic = swapped ? __builtin_bswap32(packet_magic) : packet_magic;
  while (from + sizeof magic <= source().size) {
    std::span<const std::byte> bytes = window.from(source(), from);
    if (bytes.size() < sizeof magic) bytes = window.load(source(), from, max_packet_header_bytes);
    if (bytes.size() < sizeof magic) break;
    const auto* const found =
        static_cast<const std::byte*>(::memmem(bytes.data(), bytes.size(), &magic, sizeof magic));
    if (found == nullptr) {
      from += bytes.size() - (sizeof magic - 1);
      continue;
    }
    from += found - bytes.data();
    batch.arena.clear();
    if (peek(from, batch, max_packet_header_bytes) == PacketFault::none) return from;
    ++from;
  }
  return {};
}

void PacketWalker::enter_packet(model::Batch& batch) {
  if (packet.discarded_events != at.previous.discarded_events || packet.has(Role::sequence_number))
    add_losses(batch);
  at.previous = {packet.total_bytes, packet.sequence_number, packet.discarded_events, packet.end_ns};
  at.is_inside = true;
  at.clock = packet.begin_clock;
  at.decoded.bit = at.offset * 8 + packet.header_bits;
}

void PacketWalker::leave_packet() {
  at.is_inside = false;
  at.clock = std::max(at.clock, packet.end_clock);
  at.offset += packet.total_bytes;
}

void PacketWalker::add_losses(model::Batch& batch) const {
  const Bookmark::History& previous = at.previous;
  const bool is_first = previous.total_bytes == 0;
  // If packets have no end time, use the time of the last event.
  const int64_t previous_end_ns =
      packet.has(Role::end_clock) ? previous.end_ns : std::max(previous.end_ns, at.latest_ns);
  Loss loss{.begin_ns = is_first ? packet.begin_ns : std::min(previous_end_ns, packet.begin_ns)};
  if (packet.cpu >= 0) loss.cpu = packet.cpu;
  const auto id_in = [&](const std::optional<size_t>& member) {
    const auto id = member ? static_cast<int64_t>(packet.context[*member].bits()) : 0;
    return id != 0 ? std::optional(id) : std::nullopt;
  };
  loss.pid = id_in(packet.plan->pid_member);
  loss.tid = id_in(packet.plan->tid_member);

  if (!is_first && packet.has(Role::sequence_number)) {
    const uint64_t step =
        increase(previous.sequence_number, packet.sequence_number, decoder.role_bits(Role::sequence_number));
    if (step > 1) {
      Loss gap = loss;
      gap.end_ns = packet.begin_ns;
      gap.packets = step - 1;
      batch.add_loss(gap.begin_ns, at.offset * 8, gap);
    }
  }
  if (!packet.has(Role::discarded_events)) return;
  const uint64_t count =
      increase(previous.discarded_events, packet.discarded_events, decoder.role_bits(Role::discarded_events));
  if (count == 0) return;
  // If earlier packets have been deleted, the first one's counter includes their losses, so the count is
  // unknown.
  if (!is_first || (packet.has(Role::sequence_number) && packet.sequence_number == 0)) loss.events = count;
  loss.end_ns = packet.end_ns;
  batch.add_loss(loss.begin_ns, at.offset * 8 + 1, loss);
}

bool PacketWalker::pin_packet() {
  constexpr size_t usual_header_bytes = 128;
  const size_t most = std::min<uint64_t>(source().size - at.offset, max_packet_header_bytes);
  for (size_t size = std::min(usual_header_bytes, most);; size = std::min(size * 4, most)) {
    pinned_bytes_.resize(size + slack_bytes);
    const std::span<std::byte> bytes(pinned_bytes_.data(), size);
    if (const std::span<const std::byte> held = window.from(source(), at.offset); held.size() >= size) {
      std::copy_n(held.begin(), size, bytes.begin());
    } else if (source().read(at.offset, bytes) != size) {
      return false;
    }
    pinned_values_.clear();
    const PacketFault fault =
        read_packet(program, decoder, bytes, source().size - at.offset, pinned_values_, packet);
    if (fault != PacketFault::out_of_bytes || size == most) return fault == PacketFault::none;
  }
}

bool PacketWalker::move_window(size_t read_bytes) {
  const uint64_t offset = at.decoded.bit / 8;
  const size_t held = window.from(source(), offset).size();
  return window.load(source(), offset, std::min(std::max(read_bytes, held * 2), max_event_bytes)).size() >
         held;
}

}  // namespace weft::ctf
