#include "runtime/ring_mapping.hpp"

#include <algorithm>

#include "runtime/module.hpp"

namespace weft::runtime {

constinit RecorderLinks recorder_links[wire::max_recorders]{};
constinit MappingJob mapping_job{};

namespace {

// Every thread with events holds a chunk, so the count of chunks sets that of slots and writers too.

size_t head_bytes(const Link& link, uint32_t chunk_count) {
  return wire::Geometry::slots_offset +
         std::min(chunk_count + 1, link.geometry.slot_count) * sizeof(wire::Slot);
}
size_t next_chunks_bytes(const Link& link, uint32_t chunk_count) {
  return link.next_chunks_lead + chunk_count * sizeof(uint32_t);
}

int map_link(Link& link, int file, uint32_t chunk_count) {
  if (const int failure = map_process(2 * chunk_count)) return failure;
  link.process = current_process();
  void* first_page = nullptr;
  if (const int failure = map_first_page(file, first_page)) return failure;
  link.inherited_header = static_cast<wire::RingHeader*>(first_page);

  const wire::Geometry& geometry = link.geometry;
  link.next_chunks_lead = static_cast<size_t>(geometry.links_offset()) % this_module.page_bytes;
  int failure = link.head.map(file, 0, head_bytes(link, chunk_count));
  if (failure == 0) {
    failure = link.next_chunks.map(file, geometry.links_offset() - link.next_chunks_lead,
                                   next_chunks_bytes(link, chunk_count));
  }
  if (failure == 0)
    failure = link.chunks.map(file, geometry.chunks_offset(), size_t{chunk_count} * wire::chunk_bytes);
  if (failure != 0) return failure;
  link.header = reinterpret_cast<wire::RingHeader*>(link.head.address(0));
  link.chunks_mapped.store(chunk_count, std::memory_order_relaxed);
  return 0;
}

/// Of its parent's link, a child has only the first page, and what an interrupted event may still write to.
void unmap_link(Link& link) {
  if (link.inherited_header == nullptr) return;
  unmap_memory(link.inherited_header, this_module.page_bytes);
  link.inherited_header = nullptr;
  if (link.process != current_process()) return;
  link.head.unmap();
  link.next_chunks.unmap();
  link.chunks.unmap();
}

}  // namespace

Link& RecorderLinks::next_in_turn() {
  Link* const link = latest.load();
  return link == nullptr || link + 1 == std::end(links) ? links[0] : link[1];
}

void add_shared_losses(wire::RingHeader& header, uint64_t count, uint64_t first_time, uint64_t last_time) {
  wire::Slot& slot = wire::RingView{&header}.slot(wire::shared_slot);
  if (static_cast<uint32_t>(slot.lost.load(std::memory_order_relaxed)) ==
      slot.lost_seen.load(std::memory_order_relaxed)) {
    slot.first_lost_time.store(first_time, std::memory_order_relaxed);
  }
  slot.last_lost_time.store(last_time, std::memory_order_relaxed);
  slot.lost.fetch_add(count, std::memory_order_release);
}

void report_losses(const Link& link, uint64_t tag) {
  RecorderLinks& links = recorder_links[link.recorder];
  const uint64_t losses = links.unreported_losses.exchange(0);
  if ((losses & ~loss_count_mask) != tag || losses == tag) return;
  add_shared_losses(*link.inherited_header, losses - tag, links.first_unreported_time.load(),
                    links.last_unreported_time.load());
}

void map_new_ring() {
  Link& link = *mapping_job.link;
  RecorderLinks& links = recorder_links[link.recorder];
  const int failure = map_link(link, mapping_job.file, mapping_job.chunk_count);
  close_descriptor(mapping_job.file);
  if (failure != 0) {
    unmap_link(link);
    links.next_attempt_ns.store(mapping_job.retry_ns);
    links.failure.store(failure);
    return;
  }
  recorder_slot(link.recorder).failure = 0;
  links.latest.store(&link);
  report_losses(link, mapping_job.loss_tag);
  link.header->is_unmapped.store(0, std::memory_order_release);
  unmap_earlier_links(links);
}

void map_more_chunks() {
  Link& link = *mapping_job.link;
  const uint32_t count = mapping_job.chunk_count;
  if (map_process(2 * count) == 0 && link.head.grow(head_bytes(link, count)) == 0 &&
      link.next_chunks.grow(next_chunks_bytes(link, count)) == 0 &&
      link.chunks.grow(size_t{count} * wire::chunk_bytes) == 0) {
    link.chunks_mapped.store(count, std::memory_order_release);
  } else {
    link.next_growth_ns.store(mapping_job.retry_ns);
  }
  unmap_earlier_links(recorder_links[link.recorder]);
}

void unmap_earlier_links(RecorderLinks& links) {
  const Process* const process = current_process();
  for (Link& link : links.links) {
    if (&link == links.latest.load() || link.inherited_header == nullptr || LinkGuard::exists()) continue;
    if (process == nullptr || !has_busy_writer(*process, &link)) unmap_link(link);
  }
}

}  // namespace weft::runtime
