#include "runtime/mapped_ring.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/address_space.hpp"
#include "runtime/mapper.hpp"
#include "runtime/module.hpp"
#include "runtime/ring_file.hpp"
#include "runtime/ring_mapping.hpp"
#include "runtime/seccomp.hpp"
#include "runtime/system.hpp"
#include "runtime/thread_exit.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

constexpr uint64_t retry_interval_ns = 10'000'000;
constexpr uint64_t liveness_check_interval_ns = 1'000'000'000;
constexpr int32_t heartbeat_timeout_ms = 500;

/// A smaller ring would consist mostly of the extra pages around its chunks.
constexpr uint32_t min_chunks = 4;
/// Mapped at first besides the buffer's chunks, since each thread holds one.
constexpr uint32_t spare_chunks = 64;

bool has_stale_heartbeat(const wire::RingHeader& header, uint64_t now_ns) {
  const auto silence_ms = static_cast<int32_t>(static_cast<uint32_t>(now_ns / 1'000'000) -
                                               header.heartbeat_ms.load(std::memory_order_relaxed));
  // The two clocks differ either way if a time namespace lies between them.
  return silence_ms > heartbeat_timeout_ms || silence_ms < -heartbeat_timeout_ms;
}

uint64_t read_clock(bool is_counter) { return is_counter ? wire::read_counter() : monotonic_ns(); }

/// The ring for the recorder that now has that slot, even if it is the parent process's.
MappedRing* latest_ring(unsigned recorder) {
  MappedRing* const ring = recorder_rings[recorder].latest.load();
  return ring != nullptr && ring->generation == generation_of(recorder) ? ring : nullptr;
}

uint32_t chunks_in(uint64_t bytes, const MappedRing& ring) {
  return static_cast<uint32_t>(std::min<uint64_t>(bytes / wire::chunk_bytes, ring.geometry.chunk_count));
}

/// Tells the recorder, once, why there is no ring. A recorder that attached can also read the errno from its
/// slot. A child that has its parent's ring counts its events there as lost instead.
void report_failure(unsigned recorder, int code) {
  if (latest_ring(recorder) == nullptr && std::exchange(recorder_slot(recorder).failure, code) == 0)
    send_failure(recorder_slot(recorder).config, code);
}

/// For a recorder that cannot be reached. A child in a sandbox cannot connect to a live recorder either, but
/// it sees the heartbeat in its parent's ring.
void disable_unless_alive(unsigned recorder, uint32_t generation) {
  if (const MappedRing* const parents = latest_ring(recorder)) {
    wire::RingHeader& header = *parents->inherited_header;
    if (header.is_closed.load(std::memory_order_relaxed) == 0 && !has_stale_heartbeat(header, monotonic_ns()))
      return;
    header.is_abandoned.store(1, std::memory_order_relaxed);
  }
  disable_recorder(recorder, generation);
}

/// Sends the recorder a ring, and sets up the job that maps it.
bool prepare_new_ring(unsigned recorder, uint32_t generation, bool is_loading) {
  const RingSizeLimits space = find_ring_size_limits(0, is_loading || !has_unknown_filter());
  if (space.max_bytes < uint64_t{2} * min_chunks * wire::chunk_bytes) {
    report_failure(recorder, ENOMEM);
    return false;
  }
  MappedRing& ring = *new (&recorder_rings[recorder].next_to_reuse()) MappedRing{
      .generation = generation, .recorder = recorder, .uses_counter = uses_counter(recorder)};
  int file = -1;
  const SendResult outcome = send_new_ring(ring, recorder_slot(recorder).config, file);
  // EAGAIN only means that the recorder is slow to accept connections.
  if (outcome == SendResult::try_later && errno != EAGAIN) report_failure(recorder, errno);
  if (outcome == SendResult::no_listener) disable_unless_alive(recorder, generation);
  if (outcome != SendResult::done) return false;
  if (ring.is_in_inner_pid_namespace) make_exit_keys();

  const uint64_t initial_bytes =
      std::max<uint64_t>(space.initial_bytes, uint64_t{min_chunks} * wire::chunk_bytes);
  mapping_job = {.ring = &ring,
                 .chunk_count = std::min(chunks_in(initial_bytes, ring), ring.buffer_chunks + spare_chunks),
                 .retry_ns = monotonic_ns() + retry_interval_ns,
                 .file = file,
                 .loss_tag = loss_tag(own_pid(), generation)};
  return true;
}

/// Doubles the ring, if the program can spare the address space.
bool prepare_growth(MappedRing& ring) {
  const uint32_t mapped = ring.chunks_mapped.load(std::memory_order_relaxed);
  const uint64_t mapped_bytes = uint64_t{mapped} * wire::chunk_bytes;
  const RingSizeLimits space = find_ring_size_limits(mapped_bytes, !has_unknown_filter());
  const uint32_t count =
      chunks_in(std::min(std::max(2 * mapped_bytes, space.initial_bytes), space.max_bytes), ring);
  mapping_job = {.ring = &ring, .chunk_count = count, .retry_ns = monotonic_ns() + retry_interval_ns};
  // Many small steps would use up the segments.
  const bool may_grow = count > mapped + mapped / 8 || count == ring.geometry.chunk_count;
  ring.header->chunk_limit.store(may_grow ? 0 : mapped, std::memory_order_relaxed);
  if (!may_grow) ring.next_growth_ns.store(mapping_job.retry_ns);
  return may_grow;
}

}  // namespace

MappedRing* find_ring(unsigned recorder) {
  MappedRing* const ring = latest_ring(recorder);
  return ring != nullptr && ring->process == current_process() ? ring : nullptr;
}

bool open_ring(unsigned recorder, bool is_loading) {
  RecorderRings& rings = recorder_rings[recorder];
  const BlockSignals signals;
  if (const int failure = rings.failure.exchange(0)) report_failure(recorder, failure);
  const uint32_t generation = generation_of(recorder);
  if (generation % 2 == 0 || monotonic_ns() < rings.next_attempt_ns.load()) return false;
  if (!claim_mapper()) return true;
  const bool is_open = find_ring(recorder) != nullptr;
  if (!is_open && prepare_new_ring(recorder, generation, is_loading)) {
    start_mapper(map_new_ring, is_loading);
    if (const int failure = rings.failure.exchange(0)) report_failure(recorder, failure);
    return true;
  }
  if (!is_open) rings.next_attempt_ns.store(monotonic_ns() + retry_interval_ns);
  release_mapper();
  return is_open;
}

bool grow_ring(MappedRing& ring, uint32_t chunks_mapped, bool awaits_retry) {
  if (chunks_mapped == ring.geometry.chunk_count || !ring.process->is_this_process) return false;
  if (monotonic_ns() < ring.next_growth_ns.load()) return false;
  // After a refusal no event is spilled, as each retry would send the recorder another file.
  const auto is_likely = [&] { return awaits_retry || ring.next_growth_ns.load() == 0; };
  if (is_mapper_busy()) return is_likely();
  const BlockSignals signals;
  if (!claim_mapper()) return is_likely();
  const bool has_grown = ring.chunks_mapped.load(std::memory_order_relaxed) != chunks_mapped;
  if (!has_grown && find_ring(ring.recorder) == &ring && prepare_growth(ring)) {
    start_mapper(map_more_chunks, false);
    return is_likely();
  }
  release_mapper();
  return has_grown;
}

void await_unreported_losses() {
  constexpr uint64_t timeout_ns = 100'000'000;
  const auto has_losses = [](const RecorderRings& rings) { return rings.unreported_losses.load() != 0; };
  if (!is_mapper_busy() || std::ranges::none_of(recorder_rings, has_losses)) return;
  const KeepErrno keep;
  const uint64_t deadline_ns = monotonic_ns() + timeout_ns;
  while (is_mapper_busy() && monotonic_ns() < deadline_ns) sleep_briefly();
}

bool close_rings() {
  const BlockSignals signals;
  // A job must not outlive the module's code.
  while (!claim_mapper()) sleep_briefly();
  const Process* const process = current_process();
  const bool is_idle = process == nullptr || !has_busy_writer(*process, nullptr);
  if (is_idle) {
    for (RecorderRings& rings : recorder_rings) {
      rings.latest.store(nullptr);
      unmap_earlier_rings(rings);
    }
    unmap_process();
  }
  release_mapper();
  return is_idle;
}

uint64_t read_time(const MappedRing& ring) { return read_clock(ring.uses_counter); }
uint64_t read_time_for(unsigned recorder) { return read_clock(uses_counter(recorder)); }

void count_loss_without_slot(unsigned recorder) {
  const BlockSignals signals;
  const uint32_t pid = own_pid();
  const RingGuard guard(pid);
  const uint32_t generation = generation_of(recorder);
  if (generation % 2 == 0) return;
  const uint64_t time = read_time_for(recorder);
  if (const MappedRing* const ring = latest_ring(recorder))
    return wire::add_shared_losses(*ring->inherited_header, 1, time, time);

  RecorderRings& rings = recorder_rings[recorder];
  const uint64_t tag = loss_tag(pid, generation);
  rings.last_unreported_time.store(time);
  for (uint64_t losses = rings.unreported_losses.load();;) {
    const bool is_first = losses == tag || (losses & ~loss_count_mask) != tag;
    if (is_first) rings.first_unreported_time.store(time);
    if (rings.unreported_losses.compare_exchange_weak(losses, (is_first ? tag : losses) + 1)) break;
  }
  // The job that reports these may have finished meanwhile.
  if (const MappedRing* const ring = latest_ring(recorder)) report_losses(*ring, tag);
}

bool check_recorder(MappedRing& ring) {
  wire::RingHeader& header = *ring.header;
  bool is_gone = header.is_closed.load(std::memory_order_relaxed) != 0;
  const uint64_t now_ns = monotonic_ns();
  if (!is_gone && now_ns >= ring.next_liveness_check_ns.load(std::memory_order_relaxed) &&
      has_stale_heartbeat(header, now_ns)) {
    ring.next_liveness_check_ns.store(now_ns + liveness_check_interval_ns, std::memory_order_relaxed);
    const BlockSignals signals;
    is_gone =
        connect_to_recorder(recorder_slot(ring.recorder).config, nullptr, -1) == SendResult::no_listener;
  }
  if (is_gone) {
    header.is_abandoned.store(1, std::memory_order_relaxed);
    disable_recorder(ring.recorder, ring.generation);
  }
  return ring.process->is_this_process && generation_of(ring.recorder) == ring.generation;
}

void send_failure(const wire::RecorderConfig& config, int failure) {
  wire::Hello hello = {.version = wire::layout_version, .pid = own_pid(), .failure = failure};
  std::memcpy(hello.token, config.token, sizeof hello.token);
  connect_to_recorder(config, &hello, -1);
}

}  // namespace weft::runtime
