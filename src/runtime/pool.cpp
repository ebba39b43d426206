#include "runtime/pool.hpp"

#include <sys/single_threaded.h>

#include "runtime/mapper.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

constexpr uint32_t no_chunk = UINT32_MAX;
constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, from Linux 5.14.
constexpr uint32_t batch_chunks = 8;

/// A batch of pages costs less than their faults, but needs the lock on the mappings, so it is only for a
/// thread that is alone. It is not done in the first, so that a process with few events touches few pages.
void populate_from(const Link& link, uint32_t chunk, uint32_t mapped) {
  if (__libc_single_threaded == 0 || chunk == 0 || chunk % batch_chunks != 0 || chunk + batch_chunks > mapped)
    return;
  char* const begin = link.chunk_address(chunk);
  constexpr size_t size = size_t{batch_chunks} * wire::chunk_bytes;
  if (link.chunk_address(chunk + batch_chunks - 1) + wire::chunk_bytes == begin + size)
    ::syscall(SYS_madvise, begin, size, populate_for_writing);
}

uint32_t pop_free_chunk(Link& link) {
  wire::Atomic64& free_top = link.header->free_top;
  uint64_t top = free_top.load(std::memory_order_acquire);
  for (;;) {
    const uint32_t chunk = static_cast<uint32_t>(top) - 1;
    // An empty stack fails this too.
    if (chunk >= link.chunks_mapped.load(std::memory_order_acquire)) return no_chunk;
    const uint64_t below = wire::next_stack_top(top, link.next_chunk(chunk).load(std::memory_order_relaxed));
    if (free_top.compare_exchange_weak(top, below, std::memory_order_acquire)) return chunk;
  }
}

/// Each writer may hold a chunk besides the buffer's, so that idle threads never starve a busy one.
uint32_t take_fresh_chunk(Link& link, bool may_wait, bool may_overdraw) {
  const uint32_t limit = link.buffer_chunks + link.slots_used.load(std::memory_order_relaxed) +
                         (may_overdraw ? max_chunks_per_record : 0);
  for (uint32_t chunk = link.chunks_used.load(std::memory_order_relaxed); chunk < limit;) {
    const uint32_t mapped = link.chunks_mapped.load(std::memory_order_acquire);
    if (chunk >= mapped) {
      if (!grow_link(link, mapped)) break;
      if (await_mapper()) continue;
      if (!may_wait) break;
      sleep_briefly();
    } else if (link.chunks_used.compare_exchange_weak(chunk, chunk + 1, std::memory_order_relaxed)) {
      // Asked for early, more are usually there before they are needed.
      if (chunk >= mapped / 2 && limit > mapped) grow_link(link, mapped);
      populate_from(link, chunk, mapped);
      return chunk;
    }
  }
  return no_chunk;
}

bool try_to_take(Link& link, uint32_t* chunks, uint32_t count, bool may_wait) {
  for (uint32_t taken = 0; taken < count; ++taken) {
    chunks[taken] = pop_free_chunk(link);
    if (chunks[taken] == no_chunk) chunks[taken] = take_fresh_chunk(link, may_wait, may_wait && count > 1);
    if (chunks[taken] != no_chunk) continue;
    while (taken-- > 0) link.header->push_free_chunk(chunks[taken], link.next_chunk(chunks[taken]));
    return false;
  }
  return true;
}

}  // namespace

bool take_chunks(Link& link, uint32_t* chunks, uint32_t count, bool may_wait) {
  if (link.header->is_closed.load(std::memory_order_relaxed) != 0 && !check_recorder(link)) return false;
  while (!try_to_take(link, chunks, count, may_wait)) {
    // The shared slot holds no chunk.
    const bool could_fit = count + link.slots_used.load(std::memory_order_relaxed) - 1 <=
                           link.chunks_mapped.load(std::memory_order_relaxed);
    if (!may_wait || !could_fit || !check_recorder(link)) return false;
    link.header->is_awaited.store(1, std::memory_order_relaxed);
    sleep_briefly();
  }
  return true;
}

}  // namespace weft::runtime
