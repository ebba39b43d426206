#include <atomic>
#include <mutex>

#include "named_locks.hpp"

namespace {

struct {
  int opened = 0;
  std::mutex lock;
} registry;

}  // namespace

void lock_library() {
  registry.lock.lock();
  // Keeps the call from becoming a jump, which would take the library off the stack.
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void unlock_library() { registry.lock.unlock(); }
