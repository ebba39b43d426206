#pragma once

#include <vector>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// The latest stacks of one thread's waits, by site: a hash of the instruction and stack pointers with which
/// it entered the kernel.
///
/// The recorder keeps the stacks of only a sample of short waits: about one for each millisecond of waiting
/// at a site. Like a sample of the CPU, each then stands for those that follow it. A long wait lacks its
/// stack only if the recorder's budget ran out, and gets one only from a site that has never had two
/// different ones.
class WaitSites {
 public:
  struct Wait {
    uint16_t site;
    uint64_t futex;
    int64_t begin_ns, end_ns;
    Wake& wake;
    RawStack &stack, &waker_stack;
  };

  void remember(const Wait& wait);
  /// Fills in the wait's stack, and that of its waker if it is the same one. Returns whether it could.
  bool lend(const Wait& wait) const;

 private:
  struct Sample {
    uint16_t site = 0;
    uint64_t futex = 0;
    int64_t time_ns = 0;
    uint32_t count = 0;
    bool has_varied = false;
    Wake wake;
    RawStack stack, waker_stack;
  };

  std::vector<Sample> samples_;
};

}  // namespace weft::analysis
