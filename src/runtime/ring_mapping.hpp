#pragma once

// Keeps each recorder slot's links, and has the jobs that map and unmap them. The mapper's thread runs all of
// this, so it calls no library and uses no thread-local storage.

#include "runtime/link.hpp"

namespace weft::runtime {

struct RecorderLinks {
  /// A thread may still be using a link when its recorder has been replaced, so links are used in turn.
  Link links[4];
  /// The last to have been opened, by this process or by the one that it was forked from.
  std::atomic<Link*> latest;
  /// No ring is tried before this time.
  wire::Atomic64 next_attempt_ns;
  /// The errno with which a job has failed to map a ring, until that has been reported.
  std::atomic<int> failure;

  /// Events dropped while there was no ring to count them in: a loss_tag() plus their number.
  wire::Atomic64 unreported_losses;
  wire::Atomic64 first_unreported_time;
  wire::Atomic64 last_unreported_time;

  Link& next_in_turn();
};
extern __attribute__((visibility("hidden"))) RecorderLinks recorder_links[wire::max_recorders];

constexpr uint64_t loss_count_mask = (uint64_t{1} << 40) - 1;
/// Tells the losses of this process and recorder from those of its parent, or of an earlier recorder.
inline uint64_t loss_tag(uint32_t pid, uint32_t generation) { return uint64_t{pid * 251 + generation} << 40; }

void add_shared_losses(wire::RingHeader& header, uint64_t count, uint64_t first_time, uint64_t last_time);
/// Moves the recorder slot's unreported losses to the link's ring, if they have that tag.
void report_losses(const Link& link, uint64_t tag);

/// While there is one, no link is unmapped. The caller has blocked signals.
class LinkGuard {
 public:
  /// A forked child starts the count anew, as it lacks the threads that its parent counted.
  explicit LinkGuard(uint32_t pid) : pid_(pid) {
    uint64_t guards = guards_.load();
    while (!guards_.compare_exchange_weak(guards, (guards >> 32 == pid_ ? guards : pid_ << 32) + 1)) {
    }
  }
  LinkGuard(const LinkGuard&) = delete;
  ~LinkGuard() {
    uint64_t guards = guards_.load();
    while (guards >> 32 == pid_ && guards != pid_ << 32 &&
           !guards_.compare_exchange_weak(guards, guards - 1)) {
    }
  }
  static bool exists() { return static_cast<uint32_t>(guards_.load()) != 0; }

 private:
  static inline constinit wire::Atomic64 guards_{};  ///< A pid, above a count.
  uint64_t pid_;
};

/// What the next job is to do. It belongs to whoever has claimed the mapper.
struct MappingJob {
  Link* link;
  uint32_t chunk_count;
  uint64_t retry_ns;  ///< When to try again if it fails.
  // For a new ring alone.
  int file;  ///< The job closes it.
  uint64_t loss_tag;
};
extern __attribute__((visibility("hidden"))) MappingJob mapping_job;

// The jobs.
void map_new_ring();
void map_more_chunks();

/// Unmaps the recorder slot's links other than its latest. A thread that is paused in an event keeps its
/// ring.
void unmap_earlier_links(RecorderLinks& links);

}  // namespace weft::runtime
