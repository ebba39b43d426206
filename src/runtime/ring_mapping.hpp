#pragma once

// Each recorder's rings, and the mapper's jobs that map and unmap them. The mapper's thread runs all of this,
// so it calls no library and uses no thread-local storage.

#include "runtime/mapped_ring.hpp"

namespace weft::runtime {

struct RecorderRings {
  /// A thread may still be writing to a ring after its recorder has been replaced, so these entries are
  /// reused in rotation.
  MappedRing rings[4];
  /// The ring that was opened last, by this process or by the one that it was forked from.
  std::atomic<MappedRing*> latest;
  /// The earliest time for the next attempt to create a ring.
  wire::Atomic64 next_attempt_ns;
  /// The errno with which a job has failed to map a ring, until that has been reported.
  std::atomic<int> failure;

  /// Events dropped while there was no ring to count them in: a loss_tag() plus their number.
  wire::Atomic64 unreported_losses;
  wire::Atomic64 first_unreported_time;
  wire::Atomic64 last_unreported_time;

  MappedRing& next_to_reuse();
};
extern __attribute__((visibility("hidden"))) RecorderRings recorder_rings[wire::max_recorders];

constexpr uint64_t loss_count_mask = (uint64_t{1} << 40) - 1;
/// Tells the losses of this process and recorder from those of its parent, or of an earlier recorder.
inline uint64_t loss_tag(uint32_t pid, uint32_t generation) { return uint64_t{pid * 251 + generation} << 40; }

/// Moves the recorder's unreported losses into the ring's shared slot, if they have that tag.
void report_losses(const MappedRing& ring, uint64_t tag);

/// While a RingGuard exists, no ring is unmapped. The caller has blocked signals.
class RingGuard {
 public:
  /// A forked child starts the count anew, as it lacks the threads that its parent counted.
  explicit RingGuard(uint32_t pid) : pid_(pid) {
    uint64_t guards = guards_.load();
    while (!guards_.compare_exchange_weak(guards, (guards >> 32 == pid_ ? guards : pid_ << 32) + 1)) {
    }
  }
  RingGuard(const RingGuard&) = delete;
  ~RingGuard() {
    uint64_t guards = guards_.load();
    while (guards >> 32 == pid_ && guards != pid_ << 32 &&
           !guards_.compare_exchange_weak(guards, guards - 1)) {
    }
  }
  static bool exists() { return static_cast<uint32_t>(guards_.load()) != 0; }

 private:
  /// A pid in the high half, and its count of guards in the low half.
  static inline constinit wire::Atomic64 guards_{};
  uint64_t pid_;
};

/// The arguments of the next job. Only the thread that has claimed the mapper may touch them.
struct MappingJob {
  MappedRing* ring;
  uint32_t chunk_count;
  uint64_t retry_ns;  ///< When to try again if it fails.
  // Only map_new_ring uses these.
  int file;  ///< The job closes it.
  uint64_t loss_tag;
};
extern __attribute__((visibility("hidden"))) MappingJob mapping_job;

// The jobs.
void map_new_ring();
void map_more_chunks();

/// Unmaps the recorder's rings other than its latest, except one on which a thread is in the middle of an
/// event.
void unmap_earlier_rings(RecorderRings& rings);

}  // namespace weft::runtime
