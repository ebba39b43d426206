#pragma once

#include <future>
#include <utility>

namespace weft {

/// One batch is filled while a second thread processes the other. A batch should take long enough for the
/// scheduler to move that thread to another CPU. An exception from the work is thrown by the next call.
template <class Batch>
class DoubleBuffer {
 public:
  /// After hand_over(), this is the batch that was processed before, so that its memory can be reused.
  Batch& filling() { return filling_; }

  /// Waits for the previous batch, swaps the two, and starts `work(batch)` on the filled one.
  void hand_over(auto work) {
    wait();
    std::swap(filling_, working_);
    // If no thread can be started, wait() does the work.
    work_ = std::async(std::launch::async | std::launch::deferred, [this, work] { work(working_); });
  }
  void wait() {
    if (work_.valid()) work_.get();
  }

 private:
  Batch filling_, working_;
  std::future<void> work_;  ///< Declared last, since the work uses the other members.
};

}  // namespace weft
