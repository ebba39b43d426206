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
    const RawStack &stack, &waker_stack;
  };
  /// Either may be null. They last until the next remember().
  struct Loan {
    const RawStack *stack = nullptr, *waker_stack = nullptr;
  };

  void remember(const Wait& wait);
  /// A stack for the wait, and one for its waker if that is the same one.
  Loan lend(const Wait& wait) const;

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
