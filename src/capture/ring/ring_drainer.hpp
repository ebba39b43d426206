#pragma once

// Moves the writers' records into the trace, on as many threads as their load needs.
//
// One thread merges all writers by time into the CPUs' streams, for as long as it keeps up. Once it falls
// behind, time is cut into slices. In each, the busy writers are drained side by side, each into a stream
// that it has to itself; then the merge takes what is left of the slice.

#include "base/worker_pool.hpp"
#include "capture/ring/slot_reader.hpp"

namespace weft::capture {

class RingDrainer {
 public:
  explicit RingDrainer(Router& router) : router_(router), buffers_(workers_.size()) {}

  /// Each of `ready` has a record within the drain window. This returns after a few milliseconds at most, and
  /// leaves in `ready` those that still have one.
  void drain(std::vector<SlotReader*>& ready);

 private:
  struct Job {
    SlotReader* reader;
    SlotReader::Loan loan;
    bool has_more = true;
  };

  void merge(std::vector<SlotReader*>& ready, uint64_t until_ns, uint64_t deadline_ns);
  /// Returns the time at which the slice ends, or UINT64_MAX if too few writers are busy.
  uint64_t drain_busy_writers(std::vector<SlotReader*>& ready);
  void plan_jobs(std::vector<SlotReader*>& ready, uint64_t until_ns);

  Router& router_;
  WorkerPool workers_;
  std::vector<RecordBuffers> buffers_;  ///< By worker.
  std::vector<Job> jobs_;
  uint64_t slice_ns_ = 1'000'000;
  bool is_behind_ = false;
};

}  // namespace weft::capture
