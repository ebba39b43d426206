#include "runtime/pool.hpp"

#include <sys/single_threaded.h>

#include "runtime/mapper.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

constexpr uint32_t no_chunk = UINT32_MAX;
constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, from Linux 5.14.
constexpr uint32_t batch_chunks = 8;

/// Populating a batch of pages costs less than their faults. It needs mmap_lock, so only a single-threaded
/// process does it. The first batch is skipped, so that a process with few events touches few pages.
void populate_from(const MappedRing& ring, uint32_t chunk, uint32_t mapped) {
  if (__libc_single_threaded == 0 || chunk == 0 || chunk % batch_chunks != 0 || chunk + batch_chunks > mapped)
    return;
  char* const begin = ring.chunk_address(chunk);
  constexpr size_t size = size_t{batch_chunks} * wire::chunk_bytes;
  if (ring.chunk_address(chunk + batch_chunks - 1) + wire::chunk_bytes == begin + size)
    ::syscall(SYS_madvise, begin, size, populate_for_writing);
}

uint32_t pop_free_chunk(MappedRing& ring) {
  wire::Atomic64& free_top = ring.header->free_top;
  uint64_t top = free_top.load(std::memory_order_acquire);
  for (;;) {
    const uint32_t chunk = static_cast<uint32_t>(top) - 1;
    // An empty stack gives UINT32_MAX, which fails this test too.
    if (chunk >= ring.chunks_mapped.load(std::memory_order_acquire)) return no_chunk;
    const uint64_t below = wire::next_stack_top(top, ring.next_chunk(chunk).load(std::memory_order_relaxed));
    if (free_top.compare_exchange_weak(top, below, std::memory_order_acquire)) return chunk;
  }
}

/// Takes a chunk that has never been used. Each writer may hold one chunk on top of the buffer's size, so
/// that idle threads never starve a busy one.
Room take_fresh_chunk(MappedRing& ring, bool may_use_reserve, uint32_t& chunk) {
  const uint32_t limit = ring.buffer_chunks + ring.slots_used.load(std::memory_order_relaxed) +
                         (may_use_reserve ? max_chunks_per_record : 0);
  for (chunk = ring.chunks_used.load(std::memory_order_relaxed); chunk < limit;) {
    const uint32_t mapped = ring.chunks_mapped.load(std::memory_order_acquire);
    if (chunk >= mapped) {
      if (!grow_ring(ring, mapped)) break;
      if (!has_job_ended()) return Room::being_mapped;
    } else if (ring.chunks_used.compare_exchange_weak(chunk, chunk + 1, std::memory_order_relaxed)) {
      // Growing at the halfway mark usually has the new chunks ready before they are needed.
      if (chunk >= mapped / 2 && limit > mapped) grow_ring(ring, mapped);
      populate_from(ring, chunk, mapped);
      return Room::found;
    }
  }
  return Room::none;
}

Room try_to_take(MappedRing& ring, uint32_t* chunks, uint32_t count, bool may_use_reserve) {
  for (uint32_t taken = 0; taken < count; ++taken) {
    chunks[taken] = pop_free_chunk(ring);
    if (chunks[taken] != no_chunk) continue;
    const Room room = take_fresh_chunk(ring, may_use_reserve, chunks[taken]);
    if (room == Room::found) continue;
    while (taken-- > 0) ring.header->push_free_chunk(chunks[taken], ring.next_chunk(chunks[taken]));
    return room;
  }
  return Room::found;
}

}  // namespace

Room take_chunks(MappedRing& ring, uint32_t* chunks, uint32_t count, bool may_wait) {
  if (ring.header->is_closed.load(std::memory_order_relaxed) != 0 && !check_recorder(ring)) return Room::none;
  for (;;) {
    const Room room = try_to_take(ring, chunks, count, may_wait && count > 1);
    if (room != Room::none) return room;
    // The shared slot holds no chunk.
    const bool could_fit = count + ring.slots_used.load(std::memory_order_relaxed) - 1 <=
                           ring.chunks_mapped.load(std::memory_order_relaxed);
    if (!may_wait || !could_fit || !check_recorder(ring)) return Room::none;
    ring.header->is_awaited.store(1, std::memory_order_relaxed);
    sleep_briefly();
  }
}

}  // namespace weft::runtime
