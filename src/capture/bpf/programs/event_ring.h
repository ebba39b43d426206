#pragma once

// Each CPU's ring of small records; see struct event_ring. It is a plain array that the recorder maps, since
// the calls and locks of the kernel's own kind of ring would be a sixth of what a switch costs.

#include "capture/bpf/programs/state.h"

/// The recorder sets the number and the size.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, 1);
} event_rings SEC(".maps");

/// Whether another program can run on this CPU before this one has ended.
enum interrupts { INTERRUPTS_OFF, INTERRUPTS_ON };

enum { MOST_RESERVE_ATTEMPTS = 8 };

static __always_inline struct event_ring* this_ring(void) {
  const __u32 index = bpf_get_smp_processor_id();
  return bpf_map_lookup_elem(&event_rings, &index);
}

/// The recorder polls, and is woken only when a ring fills faster than it expects.
static __always_inline void wake_recorder(void) {
  void* const nothing = bpf_ringbuf_reserve(&stack_ring, sizeof(__u64), 0);
  if (nothing) bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

/// Null if there is no room, which is counted as a loss. Otherwise submit() must follow, with the `stamp`.
static __always_inline void* reserve(struct cpu_state* cpu, __u64 size, enum interrupts interrupts,
                                     __u64* stamp) {
  struct event_ring* const ring = this_ring();
#pragma nounroll
  for (int attempt = 0; ring && attempt < (interrupts == INTERRUPTS_ON ? MOST_RESERVE_ATTEMPTS : 1);
       ++attempt) {
    const __u64 begin = ring->head, end = begin + ring_bytes_of(size), used = end - ring->tail;
    if (used > settings.ring_bytes) break;
    if (interrupts == INTERRUPTS_OFF) {
      ring->head = end;
    } else if (__sync_val_compare_and_swap(&ring->head, begin, end) != begin) {
      continue;
    }
    if ((begin ^ end) >= settings.ring_bytes / 8 && used > settings.ring_bytes / 4) wake_recorder();
    *stamp = (begin << WEFT_STAMP_SIZE_BITS | size) ^ settings.stamp_salt;
    return (char*)(ring + 1) + (begin & (settings.ring_bytes - 1)) + sizeof *stamp;
  }
  __sync_fetch_and_add(&cpu->lost_count, 1);
  return 0;
}

/// x86 makes stores visible in their order.
static __always_inline void submit(void* record, __u64 stamp) {
  asm volatile("" ::: "memory");
  ((volatile __u64*)record)[-1] = stamp;
}
