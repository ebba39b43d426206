#include "runtime/pool.hpp"

#include <algorithm>

#include "runtime/link.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

constexpr uint32_t no_chunk = UINT32_MAX;
constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, from Linux 5.14.

/// Pages are faulted in by the batch. That is not done in the first, so that a process with few events
/// touches few, nor beyond the buffer, where most chunks go to threads that never fill a page.
constexpr uint32_t batch_chunks = 8;

uint32_t pop_free_chunk(Link& link) {
  wire::Atomic64& free_top = link.ring.header->free_top;
  uint64_t top = free_top.load(std::memory_order_acquire);
  for (;;) {
    const uint32_t chunk = static_cast<uint32_t>(top) - 1;
    // An empty stack fails this too.
    if (chunk >= link.chunks_accessible.load(std::memory_order_acquire)) return no_chunk;
    const uint64_t below =
        wire::RingView::next_top(top, link.ring.link(chunk).load(std::memory_order_relaxed));
    if (free_top.compare_exchange_weak(top, below, std::memory_order_acquire)) return chunk;
  }
}

bool make_accessible(Link& link, uint32_t chunk) {
  uint32_t accessible = link.chunks_accessible.load(std::memory_order_acquire);
  if (chunk < accessible) return true;
  const uint32_t begin = chunk - chunk % batch_chunks;
  const uint32_t end = std::min(begin + batch_chunks, link.ring.geometry.chunk_count);
  char* const first_new = chunk_address(link, accessible);
  if (::syscall(SYS_mprotect, first_new, chunk_address(link, end) - first_new, PROT_READ | PROT_WRITE) != 0) {
    return false;
  }
  while (accessible < end && !link.chunks_accessible.compare_exchange_weak(accessible, end)) {
  }
  if (begin > 0 && begin < link.buffer_chunks)
    advise(chunk_address(link, begin), size_t{end - begin} * wire::chunk_bytes, populate_for_writing);
  return true;
}

/// Each writer may hold a chunk besides the buffer's, so that idle threads never starve a busy one.
uint32_t take_fresh_chunk(Link& link, bool may_overdraw) {
  const uint32_t limit = std::min(link.buffer_chunks + link.slots_used.load(std::memory_order_relaxed) +
                                      (may_overdraw ? max_chunks_per_record : 0),
                                  link.ring.geometry.chunk_count);
  uint32_t chunk = link.chunks_used.load(std::memory_order_relaxed);
  do {
    if (chunk >= limit || !make_accessible(link, chunk)) return no_chunk;
  } while (!link.chunks_used.compare_exchange_weak(chunk, chunk + 1, std::memory_order_relaxed));
  return chunk;
}

bool try_to_take(Link& link, uint32_t* chunks, uint32_t count, bool may_overdraw) {
  for (uint32_t taken = 0; taken < count; ++taken) {
    chunks[taken] = pop_free_chunk(link);
    if (chunks[taken] == no_chunk) chunks[taken] = take_fresh_chunk(link, may_overdraw);
    if (chunks[taken] == no_chunk) {
      while (taken > 0) link.ring.push_free_chunk(chunks[--taken]);
      return false;
    }
  }
  return true;
}

}  // namespace

bool take_chunks(Link& link, uint32_t* chunks, uint32_t count, bool may_wait) {
  if (link.ring.header->is_closed.load(std::memory_order_relaxed) != 0 && !check_recorder(link)) return false;
  const bool could_ever_fit = count + link.ring.geometry.slot_count <= link.ring.geometry.chunk_count;
  while (!try_to_take(link, chunks, count, may_wait && count > 1)) {
    if (!may_wait || !could_ever_fit || !check_recorder(link)) return false;
    link.ring.header->is_awaited.store(1, std::memory_order_relaxed);
    sleep_briefly();
  }
  return true;
}

}  // namespace weft::runtime
