#pragma once

#include "capture/bpf/programs.hpp"
#include "capture/perf/cpus.hpp"

namespace weft::capture {

/// The perf events that run the programs on_clock and on_page_fault: one of each for every CPU.
class Samplers {
 public:
  /// They start disabled. Throws BpfRefusal, or Error for a rate that the kernel does not allow.
  Samplers(const BpfPrograms& programs, uint32_t sample_hz);

  void set_enabled(bool is_enabled) const;
  void warn_of_missed_cpus(Output& output) const { cpus_.warn_of_missed(output); }

 private:
  CpuWatch cpus_{true};
  std::vector<Descriptor> events_;
};

}  // namespace weft::capture
