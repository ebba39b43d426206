#include "runtime/ring_mapping.hpp"

#include <algorithm>

#include "runtime/definitions.hpp"
#include "runtime/module.hpp"

namespace weft::runtime {

constinit RecorderRings recorder_rings[wire::max_recorders]{};
constinit MappingJob mapping_job{};

namespace {

// Every thread with events holds a chunk, so the count of chunks sets that of slots and writers too.

size_t head_bytes(const MappedRing& ring, uint32_t chunk_count) {
  return wire::Geometry::slots_offset +
         std::min(chunk_count + 1, ring.geometry.slot_count) * sizeof(wire::Slot);
}
size_t next_chunks_bytes(const MappedRing& ring, uint32_t chunk_count) {
  return ring.next_chunks_lead + chunk_count * sizeof(uint32_t);
}

int map_ring(MappedRing& ring, int file, uint32_t chunk_count) {
  if (const int failure = map_process(2 * chunk_count)) return failure;
  ring.process = current_process();
  void* first_page = nullptr;
  if (const int failure = map_first_page(file, first_page)) return failure;
  ring.inherited_header = static_cast<wire::RingHeader*>(first_page);

  const wire::Geometry& geometry = ring.geometry;
  ring.next_chunks_lead = static_cast<size_t>(geometry.next_chunks_offset()) % this_module.page_bytes;
  int failure = ring.head.map(file, 0, head_bytes(ring, chunk_count));
  if (failure == 0) {
    failure = ring.next_chunks.map(file, geometry.next_chunks_offset() - ring.next_chunks_lead,
                                   next_chunks_bytes(ring, chunk_count));
  }
  if (failure == 0)
    failure = ring.chunks.map(file, geometry.chunks_offset(), size_t{chunk_count} * wire::chunk_bytes);
  if (failure == 0 && has_definitions())
    failure = ring.definitions.map(file, wire::definitions_offset(geometry), wire::definitions_capacity);
  if (failure != 0) return failure;
  ring.header = reinterpret_cast<wire::RingHeader*>(ring.head.address(0));
  ring.chunks_mapped.store(chunk_count, std::memory_order_relaxed);
  return 0;
}

/// Of its parent's ring, a child unmaps only the first page. An event that the fork interrupted may still
/// write to the rest.
void unmap_ring(MappedRing& ring) {
  if (ring.inherited_header == nullptr) return;
  unmap_memory(ring.inherited_header, this_module.page_bytes);
  ring.inherited_header = nullptr;
  if (ring.process != current_process()) return;
  ring.head.unmap();
  ring.next_chunks.unmap();
  ring.chunks.unmap();
  ring.definitions.unmap();
}

}  // namespace

MappedRing& RecorderRings::next_to_reuse() {
  MappedRing* const ring = latest.load();
  return ring == nullptr || ring + 1 == std::end(rings) ? rings[0] : ring[1];
}

void report_losses(const MappedRing& ring, uint64_t tag) {
  RecorderRings& rings = recorder_rings[ring.recorder];
  const uint64_t losses = rings.unreported_losses.exchange(0);
  if ((losses & ~loss_count_mask) != tag || losses == tag) return;
  wire::add_shared_losses(*ring.inherited_header, losses - tag, rings.first_unreported_time.load(),
                          rings.last_unreported_time.load());
}

void map_new_ring() {
  MappedRing& ring = *mapping_job.ring;
  RecorderRings& rings = recorder_rings[ring.recorder];
  const int failure = map_ring(ring, mapping_job.file, mapping_job.chunk_count);
  close_descriptor(mapping_job.file);
  if (failure != 0) {
    unmap_ring(ring);
    rings.next_attempt_ns.store(mapping_job.retry_ns);
    rings.failure.store(failure);
    return;
  }
  recorder_slot(ring.recorder).failure = 0;
  rings.latest.store(&ring);
  report_losses(ring, mapping_job.loss_tag);
  ring.header->is_unmapped.store(0, std::memory_order_release);
  unmap_earlier_rings(rings);
}

void map_more_chunks() {
  MappedRing& ring = *mapping_job.ring;
  const uint32_t count = mapping_job.chunk_count;
  if (map_process(2 * count) == 0 && ring.head.grow(head_bytes(ring, count)) == 0 &&
      ring.next_chunks.grow(next_chunks_bytes(ring, count)) == 0 &&
      ring.chunks.grow(size_t{count} * wire::chunk_bytes) == 0) {
    ring.chunks_mapped.store(count, std::memory_order_release);
    ring.next_growth_ns.store(0);
  } else {
    ring.next_growth_ns.store(mapping_job.retry_ns);
  }
  unmap_earlier_rings(recorder_rings[ring.recorder]);
}

void unmap_earlier_rings(RecorderRings& rings) {
  const Process* const process = current_process();
  for (MappedRing& ring : rings.rings) {
    if (&ring == rings.latest.load() || ring.inherited_header == nullptr || RingGuard::exists()) continue;
    if (process == nullptr || !has_busy_writer(*process, &ring)) unmap_ring(ring);
  }
}

}  // namespace weft::runtime
