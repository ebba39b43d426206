#include "runtime/slots.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "runtime/ring_mapping.hpp"
#include "runtime/system.hpp"

// glibc 2.35 and later register an rseq area for each thread, in which the kernel keeps the current CPU.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
extern "C" __attribute__((weak, visibility("default"))) const ptrdiff_t __rseq_offset;
extern "C" __attribute__((weak, visibility("default"))) const unsigned __rseq_size;
// NOLINTEND(clang-diagnostic-reserved-identifier)

namespace weft::runtime {
namespace {

ptrdiff_t find_cpu_offset() {
  if (&__rseq_size == nullptr || __rseq_size == 0) return 0;
  constexpr ptrdiff_t cpu_id_offset = 4;
  const auto* const cpu = reinterpret_cast<const volatile int32_t*>(
      static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset + cpu_id_offset);
  return *cpu >= 0 ? __rseq_offset + cpu_id_offset : 0;
}

/// Claims a free slot by making it `known`. The recorder ignores such a slot until it has been `taken`.
bool claim_slot(wire::Slot& slot) {
  wire::SlotState state = slot.state.load(std::memory_order_relaxed);
  return state == wire::SlotState::free &&
         slot.state.compare_exchange_strong(state, wire::SlotState::known, std::memory_order_acquire);
}

/// Tries up to 64 used slots before it adds a new one. If no more are mapped, it tries all.
wire::Slot* take_free_slot(MappedRing& ring) {
  uint32_t used = ring.slots_used.load(std::memory_order_acquire);
  const uint32_t mapped = ring.slots_mapped();
  uint32_t index = ring.next_slot.load(std::memory_order_relaxed);
  for (uint32_t tries = used < mapped ? std::min(used, 64U) : used; tries > 0; --tries) {
    index = (index + 1) % used;
    ring.next_slot.store(index, std::memory_order_relaxed);
    if (index != wire::shared_slot && claim_slot(ring.slot(index))) return &ring.slot(index);
  }
  while (used < mapped) {
    if (!ring.slots_used.compare_exchange_weak(used, used + 1)) continue;
    // The shared count must never fall, as the recorder would treat that as corruption.
    std::atomic<uint32_t>& shown = ring.header->slots_used;
    for (uint32_t count = shown.load(); count <= used && !shown.compare_exchange_weak(count, used + 1);) {
    }
    if (claim_slot(ring.slot(used))) return &ring.slot(used);
    ++used;
  }
  return nullptr;
}

}  // namespace

void read_thread_name(char (&name)[wire::thread_name_bytes]) { ::syscall(SYS_prctl, PR_GET_NAME, name); }

bool bind_writer(Writer& writer, const Writer& first, MappedRing& ring) {
  wire::Slot* const slot = take_free_slot(ring);
  if (slot == nullptr) return false;
  read_thread_name(writer.name);
  copy_bytes(slot->name, writer.name, sizeof writer.name);
  slot->pid = first.pid;
  slot->tid = first.tid.load(std::memory_order_relaxed);
  slot->state.store(wire::SlotState::taken, std::memory_order_release);

  writer.ring.store(&ring);
  writer.slot = slot;
  writer.generation = ring.generation;
  // With an offset of 0 the writer never takes the fast path, which would not notice that a vfork parent has
  // resumed.
  writer.cpu_offset = first.may_be_vfork_child ? 0 : find_cpu_offset();
  return true;
}

void unbind_writer(Writer& writer) {
  if (bound_ring(writer) != nullptr)
    writer.slot->state.store(wire::SlotState::closed, std::memory_order_release);
  writer.ring.store(nullptr, std::memory_order_relaxed);
  writer.next_check_time = 0;
  writer.position = writer.fast_limit = writer.chunk_end = nullptr;
  writer.position_bias = writer.name_checks = 0;
}

void await_tid_lookup(MappedRing& ring, const wire::Slot& slot) {
  constexpr uint64_t timeout_ns = 20'000'000;
  if (!needs_tid_lookup(ring, slot)) return;
  const std::atomic<uint32_t>& heartbeat_ms = ring.header->heartbeat_ms;
  if (heartbeat_ms.load() == ring.missed_heartbeat_ms.load()) return;
  const uint64_t deadline_ns = monotonic_ns() + timeout_ns;
  while (slot.state.load(std::memory_order_relaxed) == wire::SlotState::taken) {
    if (monotonic_ns() > deadline_ns) return ring.missed_heartbeat_ms.store(heartbeat_ms.load());
    sleep_briefly();
  }
}

void await_all_tid_lookups() {
  const auto is_in_inner_pid_namespace = [](const RecorderRings& rings) {
    const MappedRing* const ring = rings.latest.load();
    return ring != nullptr && ring->is_in_inner_pid_namespace;
  };
  if (std::ranges::none_of(recorder_rings, is_in_inner_pid_namespace)) return;
  const KeepErrno keep;
  const BlockSignals signals;
  const RingGuard guard(own_pid());
  for (unsigned recorder = 0; recorder < wire::max_recorders; ++recorder) {
    MappedRing* const ring = find_ring(recorder);
    for (uint32_t index = ring != nullptr ? ring->slots_used.load() : 0; index-- > 0;)
      await_tid_lookup(*ring, ring->slot(index));
  }
}

}  // namespace weft::runtime
