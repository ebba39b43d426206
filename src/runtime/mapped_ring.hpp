#pragma once

// The program's side of a ring: creating it, growing it and checking on its recorder. No descriptor is kept,
// so the program may close any that it finds.

#include "runtime/process.hpp"

namespace weft::runtime {

/// The outcome of an event's search for memory.
enum class Room { found, being_mapped, none };

/// A process's ring for one recorder. A forked child keeps a copy of this structure for two reasons: an event
/// that the fork interrupted can run to its end, and a child that has no ring of its own can count its losses
/// in its parent's.
struct MappedRing {
  Process* process;
  uint32_t generation;  ///< The recorder slot's, when the ring was made.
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
  SharedRegion definitions;
  std::atomic<uint32_t> definition_bytes;  ///< As in the header, which the recorder could change.
  /// The offset of the first entry in `next_chunks`, which starts at a page boundary.
  size_t next_chunks_lead;

  std::atomic<uint32_t> chunks_mapped;
  std::atomic<uint32_t> chunks_used;
  std::atomic<uint32_t> slots_used;
  std::atomic<uint32_t> next_slot;
  // The earliest times for the next check on the recorder, and for the next attempt to grow.
  wire::Atomic64 next_liveness_check_ns;
  wire::Atomic64 next_growth_ns;

  uint32_t slots_mapped() const {
    const size_t count = (head.size() - wire::Geometry::slots_offset) / sizeof(wire::Slot);
    return count < geometry.slot_count ? static_cast<uint32_t>(count) : geometry.slot_count;
  }
  wire::Slot& slot(uint32_t index) const {
    return *reinterpret_cast<wire::Slot*>(
        head.address(wire::Geometry::slots_offset + index * sizeof(wire::Slot)));
  }
  /// As wire::RingView::next_chunk.
  std::atomic<uint32_t>& next_chunk(uint32_t chunk) const {
    return *reinterpret_cast<std::atomic<uint32_t>*>(
        next_chunks.address(next_chunks_lead + chunk * sizeof(uint32_t)));
  }
  char* chunk_address(uint32_t chunk) const { return chunks.address(size_t{chunk} * wire::chunk_bytes); }
};

/// This process's ring for the recorder that now has that slot, or null. The caller has blocked signals. The
/// ring stays mapped while a RingGuard exists, and while a writer that is bound to it is busy.
MappedRing* find_ring(unsigned recorder);

// These two start a job of the mapper. They return whether there may be more memory once it has ended.

/// Creates a ring. `is_loading` is true in the module's constructor, which may block, and which runs before
/// the program can install a seccomp filter.
bool open_ring(unsigned recorder, bool is_loading);
/// Maps more chunks, slots and writers, unless another thread has grown the ring beyond `chunks_mapped`
/// meanwhile. Once growth has been refused, a retry that is under way counts only with `awaits_retry`.
bool grow_ring(MappedRing& ring, uint32_t chunks_mapped, bool awaits_retry = false);

/// Called at exit. If events were dropped while a ring is still being mapped, this waits briefly for the job
/// to count them in the ring.
void await_unreported_losses();

/// Frees everything, unless a thread is in the middle of an event. Returns whether it did.
bool close_rings();

/// The current time, by the clock that the ring's records use.
uint64_t read_time(const MappedRing& ring);
/// The same, for a recorder that may have no ring yet.
uint64_t read_time_for(unsigned recorder);

/// Counts an event that has no slot to be counted in.
void count_loss_without_slot(unsigned recorder);

/// Whether the recorder is still there to drain the ring. If not, this disables its tracepoints.
bool check_recorder(MappedRing& ring);

/// Sends the recorder a Hello with an errno and no ring. A recorder of any layout version understands that.
void send_failure(const wire::RecorderConfig& config, int failure);

}  // namespace weft::runtime
