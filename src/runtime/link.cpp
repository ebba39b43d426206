#include "runtime/link.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/address_space.hpp"
#include "runtime/mapper.hpp"
#include "runtime/module.hpp"
#include "runtime/ring_file.hpp"
#include "runtime/ring_mapping.hpp"
#include "runtime/system.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

constexpr uint64_t retry_interval_ns = 10'000'000;
constexpr uint64_t probe_interval_ns = 1'000'000'000;
constexpr int32_t longest_silence_ms = 500;

/// A smaller ring would be mostly the pages around its chunks.
constexpr uint32_t fewest_chunks = 4;
/// A small buffer starts with this many chunks for threads to hold.
constexpr uint32_t spare_chunks = 64;

bool seems_silent(const wire::RingHeader& header, uint64_t now_ns) {
  const auto silence_ms = static_cast<int32_t>(static_cast<uint32_t>(now_ns / 1'000'000) -
                                               header.heartbeat_ms.load(std::memory_order_relaxed));
  // The two clocks differ either way if a time namespace lies between them.
  return silence_ms > longest_silence_ms || silence_ms < -longest_silence_ms;
}

uint32_t generation_of(unsigned recorder) {
  return recorder_slot(recorder).generation.load(std::memory_order_acquire);
}

bool uses_counter(unsigned recorder) {
  return recorder_slot(recorder).config.may_use_counter == wire::counter_kind &&
         !this_module.wants_monotonic_clock;
}

/// The link for the recorder now in the recorder slot, even if it is the parent's.
Link* latest_link(unsigned recorder) {
  Link* const link = recorder_links[recorder].latest.load();
  return link != nullptr && link->generation == generation_of(recorder) ? link : nullptr;
}

uint32_t chunks_in(uint64_t bytes, const Link& link) {
  return static_cast<uint32_t>(std::min<uint64_t>(bytes / wire::chunk_bytes, link.geometry.chunk_count));
}

/// Tells the recorder, once, that there is no ring and why. One that attached can read it from the recorder
/// slot, too. With the parent's ring the events are counted instead.
void report_failure(unsigned recorder, int code) {
  if (latest_link(recorder) == nullptr && std::exchange(recorder_slot(recorder).failure, code) == 0)
    announce(recorder_slot(recorder).config, code);
}

/// A child in a sandbox cannot reach its recorder, but sees its heartbeat in the parent's ring.
void dismiss_unless_alive(unsigned recorder, uint32_t generation) {
  if (const Link* const parents = latest_link(recorder)) {
    wire::RingHeader& header = *parents->inherited_header;
    if (header.is_closed.load(std::memory_order_relaxed) == 0 && !seems_silent(header, monotonic_ns()))
      return;
    header.is_abandoned.store(1, std::memory_order_relaxed);
  }
  dismiss_recorder(recorder, generation);
}

/// Sends the recorder a ring, and sets up the job that maps it.
bool prepare_new_ring(unsigned recorder, uint32_t generation, bool is_loading) {
  const SpareSpace space = find_spare_space(0, is_loading || !has_seccomp_filter());
  if (space.most_bytes < uint64_t{2} * fewest_chunks * wire::chunk_bytes) {
    report_failure(recorder, ENOMEM);
    return false;
  }
  Link& link = *new (&recorder_links[recorder].next_in_turn()) Link{
      .generation = generation, .recorder = recorder, .uses_counter = uses_counter(recorder)};
  int file = -1;
  const Delivery outcome = send_new_ring(link, recorder_slot(recorder).config, file);
  // EAGAIN is a recorder that is only behind.
  if (outcome == Delivery::try_later && errno != EAGAIN) report_failure(recorder, errno);
  if (outcome == Delivery::nobody_there) dismiss_unless_alive(recorder, generation);
  if (outcome != Delivery::done) return false;

  const uint64_t ready_bytes =
      std::max<uint64_t>(space.ready_bytes, uint64_t{fewest_chunks} * wire::chunk_bytes);
  mapping_job = {.link = &link,
                 .chunk_count = std::min(chunks_in(ready_bytes, link), link.buffer_chunks + spare_chunks),
                 .retry_ns = monotonic_ns() + retry_interval_ns,
                 .file = file,
                 .loss_tag = loss_tag(own_pid(), generation)};
  return true;
}

/// Doubles the ring, if the program can spare the address space.
bool prepare_growth(Link& link) {
  const uint32_t mapped = link.chunks_mapped.load(std::memory_order_relaxed);
  const uint64_t mapped_bytes = uint64_t{mapped} * wire::chunk_bytes;
  const SpareSpace space = find_spare_space(mapped_bytes, !has_seccomp_filter());
  const uint32_t count =
      chunks_in(std::min(std::max(2 * mapped_bytes, space.ready_bytes), space.most_bytes), link);
  mapping_job = {.link = &link, .chunk_count = count, .retry_ns = monotonic_ns() + retry_interval_ns};
  // Many small steps would use up the segments.
  const bool may_grow = count > mapped + mapped / 8 || count == link.geometry.chunk_count;
  link.header->chunk_limit.store(may_grow ? 0 : mapped, std::memory_order_relaxed);
  if (!may_grow) link.next_growth_ns.store(mapping_job.retry_ns);
  return may_grow;
}

}  // namespace

Link* find_link(unsigned recorder) {
  Link* const link = latest_link(recorder);
  return link != nullptr && link->process == current_process() ? link : nullptr;
}

bool open_link(unsigned recorder, bool is_loading) {
  RecorderLinks& links = recorder_links[recorder];
  const BlockSignals signals;
  if (const int failure = links.failure.exchange(0)) report_failure(recorder, failure);
  const uint32_t generation = generation_of(recorder);
  if (generation % 2 == 0 || monotonic_ns() < links.next_attempt_ns.load()) return false;
  if (!claim_mapper()) return true;
  const bool is_open = find_link(recorder) != nullptr;
  if (!is_open && prepare_new_ring(recorder, generation, is_loading)) {
    start_mapper(map_new_ring, is_loading);
    if (const int failure = links.failure.exchange(0)) report_failure(recorder, failure);
    return true;
  }
  if (!is_open) links.next_attempt_ns.store(monotonic_ns() + retry_interval_ns);
  release_mapper();
  return is_open;
}

bool grow_link(Link& link, uint32_t chunks_mapped) {
  if (chunks_mapped == link.geometry.chunk_count || !link.process->is_ours) return false;
  if (is_mapper_busy()) return true;
  if (monotonic_ns() < link.next_growth_ns.load()) return false;
  const BlockSignals signals;
  if (!claim_mapper()) return true;
  const bool has_grown = link.chunks_mapped.load(std::memory_order_relaxed) != chunks_mapped;
  if (!has_grown && find_link(link.recorder) == &link && prepare_growth(link)) {
    start_mapper(map_more_chunks, false);
    return true;
  }
  release_mapper();
  return has_grown;
}

void await_unreported_losses() {
  constexpr uint64_t patience_ns = 100'000'000;
  const auto has_losses = [](const RecorderLinks& links) { return links.unreported_losses.load() != 0; };
  if (!is_mapper_busy() || std::ranges::none_of(recorder_links, has_losses)) return;
  const KeepErrno keep;
  const uint64_t deadline_ns = monotonic_ns() + patience_ns;
  while (is_mapper_busy() && monotonic_ns() < deadline_ns) sleep_briefly();
}

bool close_links() {
  const BlockSignals signals;
  // A job must not outlive the module's code.
  while (!claim_mapper()) sleep_briefly();
  const Process* const process = current_process();
  const bool is_idle = process == nullptr || !has_busy_writer(*process, nullptr);
  if (is_idle) {
    for (RecorderLinks& links : recorder_links) {
      links.latest.store(nullptr);
      unmap_earlier_links(links);
    }
    unmap_process();
  }
  release_mapper();
  return is_idle;
}

uint64_t read_time(const Link& link) { return link.uses_counter ? wire::read_counter() : monotonic_ns(); }

void count_loss_without_slot(unsigned recorder) {
  const BlockSignals signals;
  const uint32_t pid = own_pid();
  const LinkGuard guard(pid);
  const uint32_t generation = generation_of(recorder);
  if (generation % 2 == 0) return;
  const uint64_t time = uses_counter(recorder) ? wire::read_counter() : monotonic_ns();
  if (const Link* const link = latest_link(recorder))
    return add_shared_losses(*link->inherited_header, 1, time, time);

  RecorderLinks& links = recorder_links[recorder];
  const uint64_t tag = loss_tag(pid, generation);
  links.last_unreported_time.store(time);
  for (uint64_t losses = links.unreported_losses.load();;) {
    const bool is_first = losses == tag || (losses & ~loss_count_mask) != tag;
    if (is_first) links.first_unreported_time.store(time);
    if (links.unreported_losses.compare_exchange_weak(losses, (is_first ? tag : losses) + 1)) break;
  }
  // The job that reports these may have finished meanwhile.
  if (const Link* const link = latest_link(recorder)) report_losses(*link, tag);
}

bool check_recorder(Link& link) {
  wire::RingHeader& header = *link.header;
  bool is_gone = header.is_closed.load(std::memory_order_relaxed) != 0;
  const uint64_t now_ns = monotonic_ns();
  if (!is_gone && now_ns >= link.next_probe_ns.load(std::memory_order_relaxed) &&
      seems_silent(header, now_ns)) {
    link.next_probe_ns.store(now_ns + probe_interval_ns, std::memory_order_relaxed);
    const BlockSignals signals;
    is_gone = call_recorder(recorder_slot(link.recorder).config, nullptr, -1) == Delivery::nobody_there;
  }
  if (is_gone) {
    header.is_abandoned.store(1, std::memory_order_relaxed);
    dismiss_recorder(link.recorder, link.generation);
  }
  return link.process->is_ours && generation_of(link.recorder) == link.generation;
}

void announce(const wire::RecorderConfig& config, int failure) {
  wire::Hello hello = {.version = wire::layout_version, .pid = own_pid(), .failure = failure};
  std::memcpy(hello.token, config.token, sizeof hello.token);
  call_recorder(config, &hello, -1);
}

}  // namespace weft::runtime
