#pragma once

#include "capture/bpf/programs.hpp"
#include "capture/perf/cpus.hpp"

namespace weft::capture {

/// The perf events that run the programs on_clock and on_page_fault, on every CPU.
class Samplers {
 public:
  /// They start disabled. Throws BpfRefusal, or Error for a rate that the kernel does not allow.
  Samplers(const BpfPrograms& programs, const BpfPlan& plan);

  void set_enabled(bool is_enabled);
  /// Changes to the plan's rate for busy threads, if it has one, or back.
  void set_busy(bool is_busy);
  void warn_of_missed_cpus(Output& output) const { cpus_.warn_of_missed(output); }

 private:
  void enable_clocks() const;

  CpuWatch cpus_{true};
  std::vector<Descriptor> faults_, clocks_, busy_clocks_;
  bool is_enabled_ = false, is_busy_ = false;
};

}  // namespace weft::capture
