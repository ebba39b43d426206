#pragma once

#include <linux/perf_event.h>

#include <span>
#include <unordered_map>

#include "capture/contexts.hpp"
#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// `name` is perf's or LTTng's, or "raw:rHEX:NAME". Throws Error for an unknown name.
perf_event_attr find_counter(const std::string& name);

/// A channel's counters. The kernel keeps a value for each thread on each CPU, or with -a for each CPU; this
/// adds up what they gain, by thread and by CPU.
class Counters {
 public:
  /// Throws Error for a counter that this machine or user cannot have.
  explicit Counters(std::vector<Counter> counters);

  bool empty() const { return counters_.empty(); }
  const std::vector<perf_event_attr>& attributes() const { return attributes_; }
  void add_fields(std::vector<ctf_writer::FieldLayout>& context) const;

  /// Takes a reading, and gives the values of the fields. They are valid until the next call.
  std::span<const uint64_t> update(uint32_t tid, uint32_t cpu, bool is_whole_cpu,
                                   std::span<const uint64_t> reading);
  void forget_thread(uint32_t tid) { threads_.erase(tid); }

 private:
  struct Accumulator {
    std::vector<uint64_t> totals;
    std::vector<uint64_t> readings;  ///< The latest of each counter, on each CPU in turn.
  };

  std::vector<Counter> counters_;
  std::vector<perf_event_attr> attributes_;
  std::unordered_map<uint32_t, Accumulator> threads_, cpus_;
  std::vector<uint64_t> values_;
};

}  // namespace weft::capture
