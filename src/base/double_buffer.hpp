#pragma once

#include <future>
#include <utility>

namespace weft {

/// Two batches: one is filled while a second thread works on the other. A batch should last long enough for
/// that thread to be given a CPU of its own. What the work throws comes out of the next call.
template <class Batch>
class DoubleBuffer {
 public:
  /// After hand_over(), this is the batch that was worked on before, for its memory to be used again.
  Batch& filling() { return filling_; }

  /// Calls `work(batch)` once the work before it is over.
  void hand_over(auto work) {
    wait();
    std::swap(filling_, working_);
    // Where no thread can be had, wait() does the work.
    work_ = std::async(std::launch::async | std::launch::deferred, [this, work] { work(working_); });
  }
  void wait() {
    if (work_.valid()) work_.get();
  }

 private:
  Batch filling_, working_;
  std::future<void> work_;  ///< Last, as it uses the others until it is destroyed.
};

}  // namespace weft
