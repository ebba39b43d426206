#pragma once

#include "capture/bpf/programs.hpp"
#include "capture/perf/cpus.hpp"

namespace weft::capture {

/// The perf events that run the programs on_clock and on_page_fault, on every CPU.
class Samplers {
 public:
  /// They start disabled. Throws BpfRefusal, or Error for a rate that the kernel does not allow.
  Samplers(const BpfPrograms& programs, const BpfPlan& plan);
  Samplers(const Samplers&) = delete;

  void set_enabled(bool is_enabled);
  /// Changes to the plan's rate for busy threads, or else for deep stacks, if it has one; or back.
  void set_load(bool is_busy, bool is_deep);
  void warn_of_missed_cpus(Output& output) const { cpus_.warn_of_missed(output); }

 private:
  using Events = std::vector<Descriptor>;

  CpuWatch cpus_{true};
  Events faults_, usual_clocks_, busy_clocks_, deep_clocks_;
  const Events* clocks_ = &usual_clocks_;
  bool is_enabled_ = false;
};

}  // namespace weft::capture
