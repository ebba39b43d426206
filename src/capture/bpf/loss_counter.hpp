#pragma once

#include <algorithm>
#include <vector>

#include "capture/bpf/records.h"
#include "capture/kernel_clock.hpp"
#include "formats/ctf_writer/event_sink.hpp"

namespace weft::capture {

/// Turns each CPU's running count of the records that did not fit a ring into losses in a sink.
class LossCounter {
 public:
  explicit LossCounter(ctf_writer::EventSink& sink) : sink_(sink) {}

  /// By `time_ns` on the kernel's clock, the CPU had lost `total` records. All of its earlier ones have been
  /// written.
  void see(uint32_t cpu, uint32_t total, uint64_t time_ns) {
    if (cpu >= cpus_.size()) cpus_.resize(cpu + 1, {.latest_ns = start_ns_});
    Cpu& known = cpus_[cpu];
    // The counts wrap, and a record can be older than the latest total.
    if (const auto count = static_cast<int32_t>(total - known.total); count > 0) [[unlikely]] {
      sink_.add_loss({{.cpu = cpu},
                      std::min(known.latest_ns, time_ns) + shift_ns_,
                      time_ns + shift_ns_,
                      static_cast<uint64_t>(count)});
      known.total = total;
      lost_until_ns_ = std::max(lost_until_ns_, time_ns);
    }
    known.latest_ns = std::max(known.latest_ns, time_ns);
  }
  /// On the kernel's clock; 0 if nothing has been lost.
  uint64_t lost_until_ns() const { return lost_until_ns_; }

 private:
  struct Cpu {
    uint32_t total = 0;
    uint64_t latest_ns = 0;
  };

  ctf_writer::EventSink& sink_;
  uint64_t start_ns_ = kernel_clock_ns();
  uint64_t shift_ns_ = time_namespace_shift_ns();
  uint64_t lost_until_ns_ = 0;
  std::vector<Cpu> cpus_;
};

}  // namespace weft::capture
