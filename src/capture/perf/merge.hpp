#pragma once

#include "capture/perf/sample_writer.hpp"

namespace weft::capture {

/// Takes the records of all rings in time order, so that each stack is unwound with the mappings of its
/// moment.
class Merge {
 public:
  Merge(Processes& processes, Output& output);
  void add(PerfChannel& channel, SampleWriter& writer);

  std::vector<int> descriptors() const;
  /// Handles the records from before `horizon_ns`, which must have passed. False if it stopped at
  /// `max_records`.
  bool write_until(uint64_t horizon_ns, size_t max_records);

 private:
  struct Input {
    PerfRing* ring;
    SampleWriter* writer;  ///< Null for a ring of `processes_`.
    uint64_t time_ns = 0;  ///< Of its next record; the largest time if there is none.

    void look();
  };

  Processes& processes_;
  Output& output_;
  std::vector<Input> inputs_;
};

}  // namespace weft::capture
