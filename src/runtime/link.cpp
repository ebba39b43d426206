#include "runtime/link.hpp"

#include <new>
#include <utility>

#include "runtime/module.hpp"
#include "runtime/ring_file.hpp"
#include "runtime/system.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

constexpr uint64_t retry_interval_ns = 10'000'000;
constexpr uint64_t probe_interval_ns = 1'000'000'000;
constexpr int32_t longest_silence_ms = 500;

/// The head of the latest ring for a seat. Unlike a link it survives a fork, so that a child which cannot
/// reach the recorder can count its losses in its parent's ring.
struct Heirloom {
  wire::RingView ring;
  uint32_t generation;
};
Heirloom heirlooms[wire::max_recorders];

bool seems_silent(const wire::RingHeader& header, uint64_t now_ns) {
  const auto silence_ms = static_cast<int32_t>(static_cast<uint32_t>(now_ns / 1'000'000) -
                                               header.heartbeat_ms.load(std::memory_order_relaxed));
  // The two clocks differ either way if a time namespace lies between them.
  return silence_ms > longest_silence_ms || silence_ms < -longest_silence_ms;
}

void drop_heirloom(unsigned seat) {
  Heirloom& heirloom = heirlooms[seat];
  unmap_memory(heirloom.ring.header, static_cast<size_t>(heirloom.ring.geometry.chunks_offset()));
  heirloom = {};
}

bool is_in_use(const Process& process, const Link& link) {
  for (uint32_t index = 0; index < process.writers_used; ++index) {
    const Writer& writer = process.writers[index];
    if (writer.link == &link && writer.busy_frame() != 0) return true;
  }
  return false;
}

/// Unmaps the rings of the seat's earlier recorders. A thread that is paused in an event keeps its ring.
void retire_links(Process& process, unsigned seat) {
  for (Link& link : process.links[seat]) {
    if (!link.is_open.load(std::memory_order_relaxed)) continue;
    if (heirlooms[seat].ring.header == link.ring.header) heirlooms[seat] = {};
    if (is_in_use(process, link)) continue;
    link.is_open.store(false, std::memory_order_relaxed);
    unmap_ring(link);
  }
  drop_heirloom(seat);
}

void add_shared_losses(const wire::RingView& ring, uint64_t count, uint64_t first_time, uint64_t last_time) {
  wire::Slot& slot = ring.slot(wire::shared_slot);
  if (static_cast<uint32_t>(slot.lost.load(std::memory_order_relaxed)) ==
      slot.lost_seen.load(std::memory_order_relaxed)) {
    slot.first_lost_time.store(first_time, std::memory_order_relaxed);
  }
  slot.last_lost_time.store(last_time, std::memory_order_relaxed);
  slot.lost.fetch_add(count, std::memory_order_release);
}

void try_to_open(Link& link) {
  const uint64_t now_ns = monotonic_ns();
  if (now_ns < link.next_attempt_ns.load(std::memory_order_relaxed)) return;
  const Delivery outcome = create_ring(link, seat_at(link.seat).invitation);
  if (outcome == Delivery::done) {
    seat_at(link.seat).failure = 0;
    if (link.unreported_losses != 0) {
      add_shared_losses(link.ring, link.unreported_losses, link.first_unreported_time, read_time(link));
    }
    drop_heirloom(link.seat);
    heirlooms[link.seat] = {link.ring, link.generation};
    link.is_open.store(true, std::memory_order_release);
    return;
  }
  link.next_attempt_ns.store(now_ns + retry_interval_ns, std::memory_order_relaxed);
  if (outcome == Delivery::try_later) {
    // With an heirloom the events are counted, and EAGAIN is a recorder that is only behind.
    if (heirlooms[link.seat].ring.header == nullptr && errno != EAGAIN) report_failure(link.seat, errno);
    return;
  }
  wire::RingHeader* const parents = heirlooms[link.seat].ring.header;
  if (parents == nullptr || parents->is_closed.load(std::memory_order_relaxed) != 0 ||
      seems_silent(*parents, now_ns)) {
    if (parents != nullptr) parents->is_abandoned.store(1, std::memory_order_relaxed);
    dismiss_recorder(link.seat, link.generation);
  }
}

}  // namespace

Link* open_link(Process& process, unsigned seat) {
  const uint32_t generation = seat_at(seat).generation.load(std::memory_order_acquire);
  if (generation % 2 == 0) return nullptr;
  Link& link = process.links[seat][generation / 2 % Process::links_per_seat];
  if (link.generation != generation) {
    if (heirlooms[seat].generation != generation) retire_links(process, seat);
    new (&link) Link{.generation = generation, .seat = seat};
    link.uses_counter =
        seat_at(seat).invitation.may_use_counter == wire::counter_kind && !this_module.wants_monotonic_clock;
  }
  if (!link.is_open.load(std::memory_order_relaxed)) try_to_open(link);
  return &link;
}

void close_links(Process& process) {
  for (unsigned seat = 0; seat < wire::max_recorders; ++seat) retire_links(process, seat);
}

uint64_t read_time(const Link& link) { return link.uses_counter ? wire::read_counter() : monotonic_ns(); }

void count_loss_without_slot(Link& link) {
  const uint64_t time = read_time(link);
  if (const wire::RingView& ring = heirlooms[link.seat].ring; ring.header != nullptr) {
    add_shared_losses(ring, 1, time, time);
  } else if (link.unreported_losses++ == 0) {
    link.first_unreported_time = time;
  }
}

bool check_recorder(Link& link) {
  wire::RingHeader& header = *link.ring.header;
  bool is_gone = header.is_closed.load(std::memory_order_relaxed) != 0;
  const uint64_t now_ns = monotonic_ns();
  if (!is_gone && now_ns >= link.next_attempt_ns.load(std::memory_order_relaxed) &&
      seems_silent(header, now_ns)) {
    link.next_attempt_ns.store(now_ns + probe_interval_ns, std::memory_order_relaxed);
    const BlockSignals signals;
    is_gone = call_recorder(seat_at(link.seat).invitation, nullptr, -1) == Delivery::nobody_there;
  }
  if (is_gone) {
    header.is_abandoned.store(1, std::memory_order_relaxed);
    dismiss_recorder(link.seat, link.generation);
  }
  return seat_at(link.seat).generation.load(std::memory_order_relaxed) == link.generation;
}

void report_failure(unsigned seat, int code) {
  if (std::exchange(seat_at(seat).failure, code) == 0) announce(seat_at(seat).invitation, code);
}

void announce(const wire::Invitation& invitation, int failure) {
  wire::Hello hello = {.version = wire::layout_version, .pid = own_pid(), .failure = failure};
  std::memcpy(hello.token, invitation.token, sizeof hello.token);
  call_recorder(invitation, &hello, -1);
}

}  // namespace weft::runtime
