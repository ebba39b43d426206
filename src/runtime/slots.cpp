#include "runtime/slots.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "runtime/module.hpp"
#include "runtime/system.hpp"

// glibc 2.35 and later register an rseq area for each thread, in which the kernel keeps the current CPU.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
extern "C" __attribute__((weak, visibility("default"))) const ptrdiff_t __rseq_offset;
extern "C" __attribute__((weak, visibility("default"))) const unsigned __rseq_size;
// NOLINTEND(clang-diagnostic-reserved-identifier)

namespace weft::runtime {
namespace {

const volatile uint32_t* find_current_cpu() {
  if (&__rseq_size == nullptr || __rseq_size == 0) return nullptr;
  constexpr ptrdiff_t cpu_id_offset = 4;
  const auto* const cpu = reinterpret_cast<const volatile uint32_t*>(
      static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset + cpu_id_offset);
  return static_cast<int32_t>(*cpu) >= 0 ? cpu : nullptr;
}

/// Looks at a few slots before it adds one, and at all of them only when it cannot.
wire::Slot* find_free_slot(Link& link) {
  const uint32_t used = link.slots_used.load(std::memory_order_relaxed);
  const bool can_add = used < link.ring.geometry.slot_count;
  for (uint32_t looks = can_add ? std::min(used, 64U) : used; looks > 0; --looks) {
    link.next_slot = (link.next_slot + 1) % used;
    wire::Slot& slot = link.ring.slot(link.next_slot);
    if (link.next_slot != wire::shared_slot &&
        slot.state.load(std::memory_order_acquire) == wire::SlotState::free) {
      return &slot;
    }
  }
  if (!can_add) return nullptr;
  link.slots_used.store(used + 1, std::memory_order_relaxed);
  link.ring.header->slots_used.store(used + 1, std::memory_order_release);
  return &link.ring.slot(used);
}

}  // namespace

void read_thread_name(char (&name)[wire::thread_name_bytes]) { ::syscall(SYS_prctl, PR_GET_NAME, name); }

bool bind_writer(Writer& writer, const Writer& first, Link& link) {
  wire::Slot* const slot = find_free_slot(link);
  if (slot == nullptr) return false;
  read_thread_name(writer.name);
  copy_bytes(slot->name, writer.name, sizeof writer.name);
  slot->pid = first.pid;
  slot->tid = first.tid;
  slot->state.store(wire::SlotState::taken, std::memory_order_release);

  writer.link = &link;
  writer.slot = slot;
  writer.generation = link.generation;
  writer.seat_generation = &seat_at(link.seat).generation;
  // Without this the writer never takes the fast path, which would not notice the owner's return.
  writer.cpu = first.may_be_borrowed ? nullptr : find_current_cpu();
  return true;
}

void unbind_writer(Writer& writer) {
  if (is_bound(writer)) writer.slot->state.store(wire::SlotState::closed, std::memory_order_release);
  writer.link = nullptr;
  writer.next_check_time = 0;
  writer.position = writer.fast_limit = writer.chunk_end = nullptr;
  writer.position_bias = writer.name_checks = 0;
}

void await_recognition(Writer& writer) {
  constexpr uint64_t patience_ns = 100'000'000;
  if (!writer.link->awaits_recognition) return;
  const uint64_t deadline_ns = monotonic_ns() + patience_ns;
  while (writer.slot->state.load(std::memory_order_relaxed) == wire::SlotState::taken) {
    if (monotonic_ns() > deadline_ns) {
      writer.link->awaits_recognition = false;
      return;
    }
    sleep_briefly();
  }
}

}  // namespace weft::runtime
