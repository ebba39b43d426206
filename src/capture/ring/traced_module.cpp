#include "capture/ring/traced_module.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "wire/definitions.hpp"

namespace weft::capture {
namespace {

using wire::SlotState;

constexpr uint64_t longest_check_interval_ns = 250'000'000;

}  // namespace

TracedModule::TracedModule(std::unique_ptr<SharedRing> ring, std::optional<SpillReader> spill,
                           const Handshake& handshake, Router::Table table, const DrainWindow& window,
                           Output& output)
    : ring_(std::move(ring)),
      spill_(std::move(spill)),
      table_(std::move(table)),
      window_(window),
      output_(output),
      clock_(window, handshake.hello),
      pid_(handshake.pid),
      inner_pid_(handshake.hello.pid),
      connected_ns_(window.end_ns),
      intact_until_ns_(window.end_ns) {
  if (handshake.hello.is_in_other_pid_namespace != 0 || inner_pid_ != pid_)
    thread_ids_.emplace(handshake.pid);
}

/// Most processes that end do so soon after they start, so the checks become rarer with age.
void TracedModule::check_unmapped(uint64_t now_ns) {
  if (is_unmapped_by_program_ || now_ns < next_check_ns_) return;
  next_check_ns_ = now_ns + std::min(now_ns - connected_ns_, longest_check_interval_ns);
  is_unmapped_by_program_ = spill_ ? spill_->is_closed() : ring_->is_unmapped_by_program();
}

void TracedModule::begin_round(Router& router, std::vector<SlotReader*>& ready) {
  if (spill_ && !spill_->copy_to(*ring_)) is_damaged_ = true;
  wire::RingHeader& header = ring_->header();
  header.heartbeat_ms.store(static_cast<uint32_t>(window_.end_ns / 1'000'000), std::memory_order_relaxed);
  const uint32_t used = header.slots_used.load(std::memory_order_acquire);
  if (used < std::max<size_t>(slots_.size(), 1) || used > ring_->view().geometry.slot_count) {
    is_damaged_ = true;
  } else {
    slots_.resize(used);
  }
  for (uint32_t index = wire::shared_slot + 1; index < slots_.size(); ++index) {
    SlotStatus& status = slots_[index];
    const SlotState state = ring_->view().slot(index).state.load(std::memory_order_acquire);
    if (state > SlotState::closed || (state == SlotState::free && status.reader)) is_damaged_ = true;
    if (!status.reader && (state == SlotState::taken || state == SlotState::closed)) add_reader(index);
    if (!status.reader) continue;
    status.is_closed = state == SlotState::closed;
    if (status.reader->refresh()) ready.push_back(status.reader.get());
  }
  // This comes last, so that it covers every record that the readers have seen.
  add_definitions(router);
}

void TracedModule::add_definitions(Router& router) {
  const std::optional<std::string> bytes = ring_->copy_definitions(definition_bytes_);
  is_damaged_ = is_damaged_ || !bytes;
  if (!bytes) return;
  for (std::string_view rest = *bytes; !rest.empty();) {
    const std::string_view before = rest;
    std::optional<Tracepoint> tracepoint = take_defined_site(rest);
    if (!tracepoint || table_.plans.size() == wire::rename_site) {
      is_damaged_ = true;
      return;
    }
    if (tracepoint->name == wire::undefined_event) {
      warn_once(has_warned_of_definitions_,
                fmt::format("has defined too many tracepoints, so the events of any more are recorded as {}; "
                            "put what varies in a field, and not in the name",
                            wire::undefined_event));
    }
    const std::string_view site = before.substr(0, before.size() - rest.size());
    router.add_defined(table_, site.substr(wire::description_offset), std::move(*tracepoint));
    definition_bytes_ += site.size();
  }
}

void TracedModule::add_reader(uint32_t index) {
  wire::Slot& slot = ring_->view().slot(index);
  ctf_writer::Origin origin = {.pid = slot.pid, .tid = slot.tid};
  char name[wire::thread_name_bytes];
  std::memcpy(name, slot.name, sizeof name);
  origin.set_thread_name({name, sizeof name});
  if (thread_ids_) {
    const std::optional<uint32_t> tid = origin.tid == inner_pid_ ? pid_ : thread_ids_->to_ours(origin.tid);
    if (!tid)
      warn_once(has_warned_of_ids_,
                "has a thread that ended before its id outside its pid namespace was "
                "known; its events carry the id from inside");
    origin.pid = pid_;
    origin.tid = tid.value_or(origin.tid);
  }
  slots_[index].reader = std::make_unique<SlotReader>(*ring_, index, clock_, table_, origin);
  SlotState expected = SlotState::taken;
  slot.state.compare_exchange_strong(expected, SlotState::known, std::memory_order_relaxed);
}

void TracedModule::end_round(std::vector<ctf_writer::Loss>& losses) {
  is_drained_ = true;
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    const SlotStatus& status = slots_[index];
    if (status.reader || index == wire::shared_slot) collect_losses(index, losses);
    if (!status.reader) continue;
    is_damaged_ = status.reader->take_damage() || is_damaged_;
    is_drained_ = is_drained_ && status.reader->is_drained();
    if (status.is_closed && status.reader->is_drained()) free_slot(index);
  }
  if (std::exchange(is_damaged_, false)) {
    // How many events that cost cannot be known. One loss marks the place in the trace.
    if (!has_warned_of_damage_) losses.push_back({{.pid = pid_}, intact_until_ns_, window_.end_ns, 1});
    warn_once(has_warned_of_damage_,
              "has overwritten the memory that it shares with weft, so an unknown number "
              "of its events are missing; look for a stray write, with ASan for instance");
  } else if (ring_->header().is_abandoned.load(std::memory_order_relaxed) != 0 && !has_warned_of_damage_) {
    warn_once(has_warned_of_abandonment_,
              "or a child of it turned its tracepoints off, since weft was stopped "
              "and out of reach of its sandbox; later events are missing");
  }
  intact_until_ns_ = window_.end_ns;
}

void TracedModule::collect_losses(uint32_t index, std::vector<ctf_writer::Loss>& losses) {
  wire::Slot& slot = ring_->view().slot(index);
  SlotStatus& status = slots_[index];
  const uint64_t lost = slot.lost.load(std::memory_order_acquire);
  if (lost == status.lost) return;
  const uint64_t count = lost - std::exchange(status.lost, lost);
  const uint64_t first_ns = clock_.nearest_ns(slot.first_lost_time.load(std::memory_order_relaxed));
  const uint64_t last_ns = clock_.nearest_ns(slot.last_lost_time.load(std::memory_order_relaxed));
  slot.lost_seen.store(static_cast<uint32_t>(lost), std::memory_order_relaxed);
  // A count of more than one event a nanosecond must be corrupt.
  if (count > std::max(last_ns, window_.end_ns) - window_.start_ns) {
    is_damaged_ = true;
    return;
  }
  // The last time may be that of a loss which is not counted yet, and so belongs to the next report.
  const uint64_t begin_ns = std::min(std::max(first_ns, status.lost_until_ns), last_ns);
  status.lost_until_ns = std::min(last_ns, window_.end_ns);
  if (const uint64_t size = limited_bytes(); size != 0 && !has_warned_of_limit_) {
    warn_once(has_warned_of_limit_,
              fmt::format(
                  "holds its buffer to {}, as more could make its mlockall or its allocations fail; to lose "
                  "fewer events, raise its 'ulimit -l' or 'ulimit -v'",
                  format_size(size)));
  }
  losses.push_back(
      {status.reader ? status.reader->origin() : ctf_writer::Origin{}, begin_ns, last_ns, count});
}

void TracedModule::free_slot(uint32_t index) {
  slots_[index].reader->free_last_chunk();
  slots_[index] = {};
  wire::Slot& slot = ring_->view().slot(index);
  slot.published.store(0, std::memory_order_relaxed);
  slot.lost.store(0, std::memory_order_relaxed);
  slot.lost_seen.store(0, std::memory_order_relaxed);
  slot.state.store(SlotState::free, std::memory_order_release);
}

void TracedModule::warn_once(bool& has_warned, std::string_view text) {
  if (!std::exchange(has_warned, true)) output_.warn(fmt::format("process {} {}", pid_, text));
}

}  // namespace weft::capture
