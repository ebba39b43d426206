#pragma once

// A ring as the program has it mapped, and the making of one. No descriptor is kept, so the program may close
// what it likes.

#include "runtime/process.hpp"

namespace weft::runtime {

/// A process's ring for one recorder. A forked child keeps a copy, so that an event that the fork interrupted
/// can run to its end, and so that a child that has no ring can count its losses in its parent's.
struct Link {
  Process* process;
  uint32_t generation;  ///< Of the recorder slot that it belongs to.
  unsigned recorder;
  bool uses_counter;
  bool is_in_inner_pid_namespace;
  /// The recorder's heartbeat when await_tid_lookup last timed out.
  std::atomic<uint32_t> missed_heartbeat_ms;
  wire::Geometry geometry;
  uint32_t buffer_chunks;

  wire::RingHeader* header;
  wire::RingHeader* inherited_header;  ///< The same page, in a mapping that a forked child keeps.
  SharedRegion head;                   ///< The header and the slots.
  SharedRegion next_chunks;
  SharedRegion chunks;
  size_t next_chunks_lead;  ///< From the start of that region, which is a page's, to its first entry.

  std::atomic<uint32_t> chunks_mapped;
  std::atomic<uint32_t> chunks_used;
  std::atomic<uint32_t> slots_used;
  std::atomic<uint32_t> next_slot;
  // Nothing of the kind is tried before these times.
  wire::Atomic64 next_probe_ns;
  wire::Atomic64 next_growth_ns;

  uint32_t slots_mapped() const {
    const size_t count = (head.size() - wire::Geometry::slots_offset) / sizeof(wire::Slot);
    return count < geometry.slot_count ? static_cast<uint32_t>(count) : geometry.slot_count;
  }
  wire::Slot& slot(uint32_t index) const {
    return *reinterpret_cast<wire::Slot*>(
        head.address(wire::Geometry::slots_offset + index * sizeof(wire::Slot)));
  }
  /// As wire::RingView::link.
  std::atomic<uint32_t>& next_chunk(uint32_t chunk) const {
    return *reinterpret_cast<std::atomic<uint32_t>*>(
        next_chunks.address(next_chunks_lead + chunk * sizeof(uint32_t)));
  }
  char* chunk_address(uint32_t chunk) const { return chunks.address(size_t{chunk} * wire::chunk_bytes); }
};

/// The open link of this process for the recorder now in `recorder`, or null. The caller has blocked signals.
/// It stays mapped while a LinkGuard lasts, and while a writer that is bound to it is busy.
Link* find_link(unsigned recorder);

// These two have the mapper do the work. They return whether it is worth waiting for that and trying again.

/// `is_loading` is for the module's constructor, which can wait and has no filter of the program's to fear.
bool open_link(unsigned recorder, bool is_loading);
/// Maps more chunks, slots and writers, unless the link no longer has just `chunks_mapped`.
bool grow_link(Link& link, uint32_t chunks_mapped);

/// For exit: gives a job that is under way the time to report the losses that wait for its ring.
void await_unreported_losses();

/// Frees everything, unless a thread is in the middle of an event. Returns whether it did.
bool close_links();

/// The time as the link's records give it.
uint64_t read_time(const Link& link);

/// Counts an event that has no slot to be counted in.
void count_loss_without_slot(unsigned recorder);

/// Whether the recorder may still drain the ring. If not, its tracepoints have been turned off.
bool check_recorder(Link& link);

/// Calls a recorder without a ring, as is all that can be done with one of another layout version.
void announce(const wire::RecorderConfig& config, int failure);

}  // namespace weft::runtime
