#include "capture/ring/spill_reader.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "wire/definitions.hpp"

namespace weft::capture {
namespace {

constexpr uint32_t block_bytes = 64 * 1024;

}  // namespace

std::unique_ptr<SharedRing> SpillReader::make_ring() {
  auto ring = std::make_unique<SharedRing>(
      wire::Geometry{.slot_count = wire::max_slots,
                     .chunk_count = wire::max_slots + wire::max_spill_bytes / wire::chunk_bytes});
  ring->header().slots_used = wire::shared_slot + 1;
  return ring;
}

bool SpillReader::copy_to(SharedRing& ring) {
  for (char block[block_bytes];;) {
    const ssize_t count = ::pread(file_.descriptor(), block,
                                  std::min(block_bytes, wire::max_spill_bytes - read_bytes_), read_bytes_);
    if (count <= 0) return true;
    read_bytes_ += static_cast<uint32_t>(count);
    unparsed_.append(block, count);
    size_t offset = 0;
    while (unparsed_.size() - offset >= sizeof(wire::SpillHeader)) {
      const auto header = load<wire::SpillHeader>(&unparsed_[offset]);
      const uint64_t size = sizeof header + uint64_t{header.description_bytes} + header.record_bytes;
      if (size == sizeof header) {
        has_overflowed_ = true;
        offset += size;
        continue;
      }
      if (header.record_bytes < wire::record_header_bytes || size > wire::max_spill_bytes) {
        read_bytes_ = wire::max_spill_bytes;
        return false;
      }
      if (size > unparsed_.size() - offset) break;
      char* const description = &unparsed_[offset + sizeof header];
      copy_entry(ring, header, {description, header.description_bytes},
                 description + header.description_bytes);
      offset += size;
    }
    unparsed_.erase(0, offset);
  }
}

void SpillReader::copy_entry(SharedRing& ring, const wire::SpillHeader& header, std::string_view description,
                             char* record) {
  const std::optional<uint32_t> site = site_for(ring, description);
  Writer* const writer = site ? writer_for(ring, header) : nullptr;
  if (writer == nullptr) {
    const auto time = load<uint64_t>(record + sizeof(uint32_t));
    return wire::add_shared_losses(ring.header(), 1, time, time);
  }
  store(reinterpret_cast<std::byte*>(record), load<uint32_t>(record) | *site << wire::tag_site_shift);
  append(ring, *writer, {record, header.record_bytes});
}

std::optional<uint32_t> SpillReader::site_for(SharedRing& ring, std::string_view description) {
  if (const auto known = sites_.find(description); known != sites_.end()) return known->second;
  const uint32_t offset = ring.header().definition_bytes;
  const size_t size = wire::defined_site_bytes(description.size());
  if (size > wire::definitions_capacity - offset) return std::nullopt;
  char* const site = ring.view().at<char>(wire::definitions_offset(ring.view().geometry) + offset);
  std::ranges::copy(description, site + wire::description_offset);
  ring.header().definition_bytes += static_cast<uint32_t>(size);
  return sites_.emplace(description, sites_.size()).first->second;
}

SpillReader::Writer* SpillReader::writer_for(SharedRing& ring, const wire::SpillHeader& header) {
  std::pair key(header.tid, std::string(header.name, ::strnlen(header.name, sizeof header.name)));
  if (const auto known = writers_.find(key); known != writers_.end()) return &known->second;
  if (ring.header().slots_used == wire::max_slots) return nullptr;
  const uint32_t index = ring.header().slots_used++;
  wire::Slot& slot = ring.view().slot(index);
  slot.pid = header.pid;
  slot.tid = header.tid;
  std::ranges::copy(header.name, slot.name);
  slot.state = wire::SlotState::taken;
  return &writers_.emplace(std::move(key), Writer{index}).first->second;
}

/// No chunk is used twice.
void SpillReader::append(SharedRing& ring, Writer& writer, std::string_view bytes) {
  wire::Slot& slot = ring.view().slot(writer.slot);
  while (!bytes.empty()) {
    const uint32_t offset = writer.size_bytes % wire::chunk_bytes;
    if (offset == 0) {
      (writer.size_bytes == 0 ? slot.first_chunk : ring.view().next_chunk(writer.chunk)) = chunks_used_;
      writer.chunk = chunks_used_++;
    }
    const size_t count = bytes.copy(ring.chunk(writer.chunk) + offset, wire::chunk_bytes - offset);
    bytes.remove_prefix(count);
    writer.size_bytes += static_cast<uint32_t>(count);
  }
  slot.published = writer.size_bytes;
}

}  // namespace weft::capture
