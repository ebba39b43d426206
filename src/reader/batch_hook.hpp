#pragma once

#include <functional>
#include <utility>

namespace weft::reader {

/// While one exists, its function is called for each batch of records that this thread reads, whether or not
/// any is selected. It may throw to end a long search; the reader is then good only for being destroyed.
class BatchHook {
 public:
  explicit BatchHook(const std::function<void()>& function) : outer_(std::exchange(current(), &function)) {}
  BatchHook(const BatchHook&) = delete;
  ~BatchHook() { current() = outer_; }

  static void call() {
    if (const std::function<void()>* const function = current()) (*function)();
  }

 private:
  static const std::function<void()>*& current() {
    static thread_local const std::function<void()>* function = nullptr;
    return function;
  }

  const std::function<void()>* outer_;
};

}  // namespace weft::reader
