#pragma once

#include "capture/perf/sample_writer.hpp"

namespace weft::capture {

/// Decides which records are the target's. It sees them in time order.
class RecordFilter {
 public:
  virtual ~RecordFilter() = default;
  /// For a birth, a renaming, a mapping or an exit.
  virtual bool admit_task_record(std::span<const std::byte> record, uint64_t time_ns) = 0;
  /// For a record of a channel.
  virtual bool admit_event_record(uint32_t cpu, std::span<const std::byte> record) = 0;
};

/// Takes the records of all rings in time order, so that each stack is unwound with the mappings of its
/// moment.
class Merge {
 public:
  Merge(Processes& processes, Output& output);
  void add(PerfChannel& channel, SampleWriter& writer);
  void set_filter(RecordFilter* filter) { filter_ = filter; }

  std::vector<int> descriptors() const;
  /// Handles the records from before `horizon_ns`, which must have passed. False if it stopped at
  /// `max_records`.
  bool write_until(uint64_t horizon_ns, size_t max_records);

 private:
  struct Input {
    PerfRing* ring;
    SampleWriter* writer;  ///< Null for a ring of `processes_`.
    uint64_t time_ns = 0;  ///< Of its next record; the largest time if there is none.

    void peek();
  };

  Processes& processes_;
  Output& output_;
  RecordFilter* filter_ = nullptr;
  std::vector<Input> inputs_;
};

}  // namespace weft::capture
